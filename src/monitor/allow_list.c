#include "monitor/allow_list.h"

#include <assert.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>

#include "base/embedded.h"
#include "base/strings.h"
#include "base/text.h"

#define CALLS_MAX 1024

extern const struct embedded_file monitor_files[];

/* In the order of the places that the program jumps to, after its last comparison. */
enum verdict {
	UNKNOWN,
	FORBIDDEN,
	ALLOWED,
};

static void read_line(const char *line, enum verdict verdicts[CALLS_MAX])
{
	auto_strings words = {0};

	strings_split(&words, line, " ");
	for (size_t i = 0; i < words.count; i++) {
		const char *forbidden = text_after(words.items[i], "!");
		int call = seccomp_syscall_resolve_name(forbidden ? forbidden : words.items[i]);

		if (call >= 0 && call < CALLS_MAX)
			verdicts[call] = forbidden ? FORBIDDEN : ALLOWED;
	}
}

static void read_list(enum verdict verdicts[CALLS_MAX])
{
	auto_strings lines = {0};

	strings_split(&lines, embedded_find(monitor_files, "syscalls.txt")->data, "\n");
	for (size_t i = 0; i < lines.count; i++)
		if (lines.items[i][0] != '#')
			read_line(lines.items[i], verdicts);
}

static void add(struct buffer *program, struct sock_filter instruction)
{
	buffer_add(program, &instruction, sizeof(instruction));
}

static void add_load(struct buffer *program, size_t offset)
{
	add(program, (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset));
}

static void add_skip_unless(struct buffer *program, int comparison, uint32_t value, size_t skipped)
{
	assert(skipped <= UINT8_MAX);
	add(program, (struct sock_filter)BPF_JUMP(BPF_JMP | comparison | BPF_K, value, 0, skipped));
}

static void add_refusal(struct buffer *program, int errnum)
{
	add(program, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | errnum));
}

void allow_list_compile(struct buffer *program)
{
	enum verdict verdicts[CALLS_MAX + 1] = {UNKNOWN};
	size_t runs_left = 0;

	read_list(verdicts);
	for (int call = 0; call < CALLS_MAX; call++)
		runs_left += verdicts[call] != verdicts[call + 1];

	add_load(program, offsetof(struct seccomp_data, arch));
	add_skip_unless(program, BPF_JEQ, seccomp_arch_native(), 1 + runs_left + UNKNOWN);
	add_load(program, offsetof(struct seccomp_data, nr));
	for (int call = 0; call < CALLS_MAX; call++)
		if (verdicts[call] != verdicts[call + 1])
			add_skip_unless(program, BPF_JGT, call, --runs_left + verdicts[call]);
	/* Numbers past the last run arrive here too, such as those of x32. */
	add_refusal(program, ENOSYS);
	add_refusal(program, EPERM);
}
