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

/* The numbers after the run before, up to `last`. */
struct run {
	uint32_t last;
	enum verdict verdict;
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

static void add_jump(struct buffer *program, int comparison, uint32_t value, size_t if_so, size_t if_not)
{
	assert(if_so <= UINT8_MAX && if_not <= UINT8_MAX);
	add(program, (struct sock_filter)BPF_JUMP(BPF_JMP | comparison | BPF_K, value, if_so, if_not));
}

static void add_refusal(struct buffer *program, int errnum)
{
	add(program, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | errnum));
}

/* A binary search, in one comparison fewer than there are runs. `later` is how many others follow it. */
/* NOLINTNEXTLINE(misc-no-recursion): each call halves the runs */
static void add_search(struct buffer *program, const struct run *runs, size_t count, size_t later)
{
	if (count < 2)
		return;

	size_t low = count / 2, high = count - low, to_verdicts = count - 2 + later;
	add_jump(program, BPF_JGT, runs[low - 1].last, high == 1 ? to_verdicts + runs[low].verdict : low - 1,
	         low == 1 ? to_verdicts + runs[0].verdict : 0);
	add_search(program, runs, low, high - 1 + later);
	add_search(program, runs + low, high, later);
}

void allow_list_compile(struct buffer *program)
{
	/* The last run is of unknown calls, and has no end: those of x32 are in it too. */
	enum verdict verdicts[CALLS_MAX + 1] = {UNKNOWN};
	struct run runs[CALLS_MAX + 1];
	size_t count = 0;

	read_list(verdicts);
	for (uint32_t call = 0; call <= CALLS_MAX; call++)
		if (call == CALLS_MAX || verdicts[call] != verdicts[call + 1])
			runs[count++] = (struct run){call, verdicts[call]};

	add_load(program, offsetof(struct seccomp_data, arch));
	add_jump(program, BPF_JEQ, seccomp_arch_native(), 0, count + UNKNOWN);
	add_load(program, offsetof(struct seccomp_data, nr));
	add_search(program, runs, count, 0);
	add_refusal(program, ENOSYS);
	add_refusal(program, EPERM);
}
