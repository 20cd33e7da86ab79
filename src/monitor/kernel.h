/* System calls that not every supported C library wraps, and the kernel's own small files. */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

#ifndef CLONE_NEWTIME
#define CLONE_NEWTIME 0x80
#endif

/* Like fork(), with CLONE_* `flags` and a pidfd. The child starts in the v2 cgroup `cgroup`, unless that is -1. */
pid_t kernel_clone(uint64_t flags, int cgroup, int *pidfd);
int kernel_pidfd_open(pid_t pid);
/* Takes a pidfd, or a process's folder in /proc. */
int kernel_copy_fd(int pidfd, int fd);
int kernel_signal(int process, int signal_number);
bool kernel_process_ended(int pidfd);
/* Opens a folder below `dir` through no link and no other mount. */
int kernel_open_beneath(int dir, const char *path);
/* Opens a folder through no link. */
int kernel_open_unlinked(int dir, const char *path);
/* Opens the root of a new proc file system that is mounted nowhere, and so is writable whatever the host's is. */
int kernel_open_new_proc(void);
/* Opens a folder as the root of a mount of its own that is attached nowhere, so that ".." leads no further. */
int kernel_open_detached(const char *path);
/* The same, read-only. */
int kernel_open_sealed(const char *path);
/* Makes a mount and all those below it read-only and nosuid. */
int kernel_seal_mounts(const char *path);
/* Sets an option of the file system whose root this is, in whichever namespace it is mounted. */
int kernel_change_mount(int root, const char *option, const char *value);
/* Copies the mounts from a folder down, nosuid and nodev, for kernel_attach_tree() to put on a folder. */
int kernel_clone_tree(int folder, bool read_only);
int kernel_map_tree(int tree, int user_namespace, bool recursive);
int kernel_attach_tree(int tree, int folder);

/* Writes to a file that exists, such as a sysctl or a cgroup's. */
int kernel_file_set(const char *folder, const char *name, const char *value, struct error *err);
/* Reads as much as fits, and gives `text`, which is empty if the file cannot be read. */
char *kernel_file_get(const char *folder, const char *name, char *text, size_t size);
/* The number after `label` at the start of a line, or 0. */
uint64_t kernel_counter(const char *text, const char *label);
