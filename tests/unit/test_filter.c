#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <string.h>

#include "base/embedded.h"
#include "base/strings.h"
#include "base/text.h"
#include "monitor/filter.h"
#include "unit.h"

#define X32_BIT 0x40000000
#define UNKNOWN (SECCOMP_RET_ERRNO | ENOSYS)
#define FORBIDDEN (SECCOMP_RET_ERRNO | EPERM)

extern const struct embedded_file monitor_files[];

static struct filter filter;
static struct strings listed;

static bool holds(const struct sock_filter *jump, uint32_t value)
{
	switch (BPF_OP(jump->code)) {
	case BPF_JEQ:
		return value == jump->k;
	case BPF_JGT:
		return value > jump->k;
	default:
		assert_int_equal(BPF_OP(jump->code), BPF_JGE);
		return value >= jump->k;
	}
}

/* Runs the program as Linux would. */
static uint32_t verdict_on(struct seccomp_data call)
{
	const struct sock_filter *program = (const void *)filter.program.data;
	uint32_t value = 0;

	for (const struct sock_filter *at = program; at < program + filter.program.size / sizeof(*at); at++) {
		if (at->code == (BPF_RET | BPF_K))
			return at->k;
		if (at->code == (BPF_LD | BPF_W | BPF_ABS))
			memcpy(&value, (const char *)&call + at->k, sizeof(value));
		else if (at->code == (BPF_ALU | BPF_AND | BPF_K))
			value &= at->k;
		else if (at->code == (BPF_JMP | BPF_JA))
			at += at->k;
		else
			at += holds(at, value) ? at->jt : at->jf;
	}
	fail_msg("call %d ran off the program's end", call.nr);
	return 0;
}

static uint32_t listed_verdict(int number)
{
	auto_free char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);
	auto_free char *forbidden = xasprintf("!%s", name ? name : "");

	if (name && strings_contain(&listed, name))
		return SECCOMP_RET_ALLOW;
	return strings_contain(&listed, forbidden) ? FORBIDDEN : UNKNOWN;
}

static int compile(void **state)
{
	auto_strings lines = {0};
	struct error err;

	strings_split(&lines, embedded_find(monitor_files, "syscalls.txt")->data, "\n");
	for (size_t i = 0; i < lines.count; i++)
		if (lines.items[i][0] != '#')
			strings_split(&listed, lines.items[i], " ");
	return filter_compile(&filter, false, &err);
}

static int clean_up(void **state)
{
	filter_free(&filter);
	strings_free(&listed);
	return 0;
}

static void every_number_fares_as_the_list_says(void **state)
{
	assert_int_equal(listed_verdict(SCMP_SYS(read)), SECCOMP_RET_ALLOW);
	assert_int_equal(listed_verdict(SCMP_SYS(mount)), FORBIDDEN);
	for (int number = 0; number < 2048; number++)
		assert_int_equal(verdict_on((struct seccomp_data){number, seccomp_arch_native()}),
		                 listed_verdict(number));
}

static void no_call_of_another_abi_is_known(void **state)
{
	for (int number = 0; number < 2048; number++) {
		assert_int_equal(verdict_on((struct seccomp_data){number, AUDIT_ARCH_I386}), UNKNOWN);
		assert_int_equal(verdict_on((struct seccomp_data){number, AUDIT_ARCH_ARM}), UNKNOWN);
		assert_int_equal(verdict_on((struct seccomp_data){number | X32_BIT, seccomp_arch_native()}), UNKNOWN);
		assert_int_equal(verdict_on((struct seccomp_data){-1 - number, seccomp_arch_native()}), UNKNOWN);
	}
}

static void an_allowed_call_is_still_judged_by_its_arguments(void **state)
{
	const struct seccomp_data call = {SCMP_SYS(unshare), seccomp_arch_native(), .args = {CLONE_NEWUSER}};

	assert_int_equal(verdict_on(call), FORBIDDEN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_number_fares_as_the_list_says),
		cmocka_unit_test(no_call_of_another_abi_is_known),
		cmocka_unit_test(an_allowed_call_is_still_judged_by_its_arguments),
	};

	return cmocka_run_group_tests(tests, compile, clean_up);
}
