/*
 * `sudo` for templates that have none. It is not set-user-ID, which would fail under no_new_privs: it asks the
 * guest, over a socket in the sandbox's network namespace, to start the command on its own standard streams.
 * The guest does that for root and for members of the group sudo, with no password.
 */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "wire/guest_process.h"

#define SUDO_PROGRAM_NAME "sudo"
#define SUDO_GROUP "sudo"
#define SUDO_ADDRESS ((struct sockaddr_un){.sun_family = AF_UNIX, .sun_path = "\0cubby-sudo"})

/* Closing the connection kills the command's tree. A built template keeps its sudo, so later guests must serve it. */
enum {
	SUDO_RUN = 1, /* a versioned request: a process_command and three descriptors -> SUDO_ENDED */
	SUDO_SIGNAL,  /* u32 signal, for the command's process group */
	SUDO_ENDED,   /* a process_end */
};

/* The guest's side. */
struct service *sudo_service_open(void);

/* The program's side. */
int sudo_main(int argc, char **argv);
/* Runs the command to its end, passing signals and the terminal on. */
int sudo_relay(struct process_command *command, struct process_end *end, struct error *err);
