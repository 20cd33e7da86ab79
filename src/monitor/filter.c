#include "monitor/filter.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/io.h"
#include "monitor/allow_list.h"
#include "monitor/kernel.h"

/* Keeps the first failure, so that a run of rules needs one check. */
struct compiler {
	scmp_filter_ctx context;
	int failure;
};

static void add_rule(struct compiler *compiler, uint32_t action, int call, unsigned int count,
                     const struct scmp_arg_cmp *conditions)
{
	if (compiler->failure == 0)
		compiler->failure = seccomp_rule_add_array(compiler->context, action, call, count, conditions);
}

static void refuse_if(struct compiler *compiler, int call, int errnum, struct scmp_arg_cmp condition)
{
	add_rule(compiler, SCMP_ACT_ERRNO(errnum), call, 1, &condition);
}

static void refuse_namespaces(struct compiler *compiler)
{
	static const scmp_datum_t flags[] = {CLONE_NEWUSER, CLONE_NEWNS,  CLONE_NEWPID,   CLONE_NEWNET,
	                                     CLONE_NEWIPC,  CLONE_NEWUTS, CLONE_NEWCGROUP};

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		refuse_if(compiler, SCMP_SYS(clone), EPERM, SCMP_A0(SCMP_CMP_MASKED_EQ, flags[i], flags[i]));
		refuse_if(compiler, SCMP_SYS(unshare), EPERM, SCMP_A0(SCMP_CMP_MASKED_EQ, flags[i], flags[i]));
	}
	refuse_if(compiler, SCMP_SYS(unshare), EPERM, SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWTIME, CLONE_NEWTIME));
}

static void refuse_protocol(struct compiler *compiler, int call, int family, enum scmp_compare comparison, int protocol)
{
	const struct scmp_arg_cmp both[] = {SCMP_A0(SCMP_CMP_EQ, family), SCMP_A2(comparison, protocol)};

	add_rule(compiler, SCMP_ACT_ERRNO(EPROTONOSUPPORT), call, ARRAY_SIZE(both), both);
}

/*
 * Rare families and protocols load rarely audited modules, and vsock ignores network namespaces. The kernel reads
 * 32 bits of these arguments and the filter 64, so the "greater than" rules also catch a value in disguise.
 */
static void refuse_rare_sockets(struct compiler *compiler, int call)
{
	refuse_if(compiler, call, EAFNOSUPPORT, SCMP_A0(SCMP_CMP_GT, AF_NETLINK));
	for (int family = AF_INET + 1; family < AF_NETLINK; family++)
		if (family != AF_INET6)
			refuse_if(compiler, call, EAFNOSUPPORT, SCMP_A0(SCMP_CMP_EQ, family));
	refuse_protocol(compiler, call, AF_NETLINK, SCMP_CMP_GT, NETLINK_SOCK_DIAG);
	refuse_protocol(compiler, call, AF_INET, SCMP_CMP_GT, IPPROTO_UDP);
	refuse_protocol(compiler, call, AF_INET6, SCMP_CMP_GT, IPPROTO_ICMPV6);
}

static void add_refusals(struct compiler *compiler, bool watched_disk)
{
	refuse_namespaces(compiler);
	refuse_rare_sockets(compiler, SCMP_SYS(socket));
	refuse_rare_sockets(compiler, SCMP_SYS(socketpair));
	refuse_if(compiler, SCMP_SYS(ioctl), EPERM, SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, TIOCSTI));
	refuse_if(compiler, SCMP_SYS(ioctl), EPERM, SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, TIOCLINUX));
	refuse_if(compiler, SCMP_SYS(ioctl), EPERM, SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, TIOCSETD));
	if (watched_disk)
		add_rule(compiler, SCMP_ACT_ERRNO(EOPNOTSUPP), SCMP_SYS(fallocate), 0, NULL);
}

static struct scmp_arg_cmp has_bits(unsigned int argument, scmp_datum_t bits)
{
	return SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, bits, bits);
}

/* A name that libseccomp lacks is not on the allow-list either. mkdir() drops such bits itself. */
static void refuse_mode_bit(struct compiler *compiler, mode_t bit)
{
	static const struct {
		const char *name;
		unsigned int mode_at;
		bool opens; /* the mode follows flags, which say whether it counts */
	} calls[] = {
		{"chmod", 1}, {"fchmod", 1},  {"fchmodat", 2},   {"fchmodat2", 2},    {"creat", 1},
		{"mknod", 1}, {"mknodat", 2}, {"open", 2, true}, {"openat", 3, true},
	};

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		int call = seccomp_syscall_resolve_name(calls[i].name);
		unsigned int at = calls[i].mode_at;
		const struct scmp_arg_cmp named[] = {has_bits(at, bit), has_bits(at - 1, O_CREAT)};
		const struct scmp_arg_cmp unnamed[] = {has_bits(at, bit), has_bits(at - 1, O_TMPFILE)};

		if (call >= 0)
			add_rule(compiler, SCMP_ACT_ERRNO(EPERM), call, calls[i].opens ? 2 : 1, named);
		if (call >= 0 && calls[i].opens)
			add_rule(compiler, SCMP_ACT_ERRNO(EPERM), call, 2, unnamed);
	}
}

/* The one device that takes no capability is a whiteout. The filter cannot read openat2()'s mode. */
static void add_set_id_refusals(struct compiler *compiler)
{
	refuse_mode_bit(compiler, S_ISUID);
	refuse_mode_bit(compiler, S_ISGID);
	refuse_if(compiler, SCMP_SYS(mknod), EPERM, SCMP_A1(SCMP_CMP_MASKED_EQ, S_IFMT, S_IFCHR));
	refuse_if(compiler, SCMP_SYS(mknodat), EPERM, SCMP_A2(SCMP_CMP_MASKED_EQ, S_IFMT, S_IFCHR));
	refuse_if(compiler, SCMP_SYS(renameat2), EPERM, has_bits(4, RENAME_WHITEOUT));
	add_rule(compiler, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(openat2), 0, NULL);
}

/* What no rule refuses is allowed. */
static struct compiler compiler_start(void)
{
	struct compiler compiler = {seccomp_init(SCMP_ACT_ALLOW), -ENOMEM};

	if (compiler.context)
		compiler.failure = seccomp_attr_set(compiler.context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS));
	return compiler;
}

static int compiler_finish(struct compiler *compiler, struct buffer *program, struct error *err)
{
	auto_close int fd = memfd_create("filter", MFD_CLOEXEC);

	if (compiler->failure == 0)
		compiler->failure = fd < 0 ? -errno : seccomp_export_bpf(compiler->context, fd);
	seccomp_release(compiler->context);
	errno = -compiler->failure;
	if (compiler->failure < 0 || lseek(fd, 0, SEEK_SET) < 0)
		return error_errno(err, "compile the seccomp filter");
	return io_read_to_end(fd, program, BPF_MAXINSNS * sizeof(struct sock_filter), NO_DEADLINE, err);
}

int filter_compile(struct filter *filter, bool watched_disk, struct error *err)
{
	struct compiler compiler = compiler_start();

	add_set_id_refusals(&compiler);
	if (compiler_finish(&compiler, &filter->set_id_refusals, err) < 0)
		return -1;
	compiler = compiler_start();
	add_refusals(&compiler, watched_disk);
	allow_list_compile(&filter->program);
	return compiler_finish(&compiler, &filter->program, err);
}

void filter_free(struct filter *filter)
{
	buffer_free(&filter->program);
	buffer_free(&filter->set_id_refusals);
}

static int load(const struct buffer *code, struct error *err)
{
	struct sock_fprog program = {code->size / sizeof(struct sock_filter), (void *)code->data};

	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) < 0)
		return error_errno(err, "load the seccomp filter");
	return 0;
}

int filter_load(const struct filter *filter, struct error *err)
{
	return load(&filter->program, err);
}

int filter_load_set_id_refusals(const struct filter *filter, struct error *err)
{
	return load(&filter->set_id_refusals, err);
}

int filter_load_single_id(struct error *err)
{
	static const int calls[] = {
		SCMP_SYS(chown),  SCMP_SYS(fchown),   SCMP_SYS(fchownat),  SCMP_SYS(lchown),
		SCMP_SYS(setgid), SCMP_SYS(setregid), SCMP_SYS(setresgid), SCMP_SYS(setgroups),
		SCMP_SYS(setuid), SCMP_SYS(setreuid), SCMP_SYS(setresuid),
	};
	struct compiler compiler = compiler_start();
	auto_buffer program = {0};

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		if (calls[i] >= 0)
			add_rule(&compiler, SCMP_ACT_ERRNO(0), calls[i], 0, NULL);
	return compiler_finish(&compiler, &program, err) < 0 ? -1 : load(&program, err);
}
