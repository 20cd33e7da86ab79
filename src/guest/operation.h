/*
 * Serving the guest protocol. Each connection gets a thread, which runs as root, reads the request and calls the
 * handler that the table in operation.c names. SIGPIPE is ignored, and the kernel reaps every child.
 */
#pragma once

#include <stdatomic.h>

#include "wire/guest.h"

/*
 * `request` stands at the operation's first field, and may be reused. A handler sends its own answers, or
 * returns -1 to have `err` sent. The connection is closed afterwards.
 */
typedef int operation_handler(int connection, struct message *request, struct error *err);

/* The server is trusted to read or hang up, so these wait without a deadline. */
int operation_answer(int connection, const struct message *answer, struct error *err);
int operation_answer_ok(int connection, struct error *err);

/* A listener, or -1, whose every request goes to one handler. */
struct service {
	int listener;
	operation_handler *handler;
	int connections_max;
	atomic_int connection_count;
};

/* Accepts the server's connections, and those of a service of another protocol, for ever. */
_Noreturn void operations_serve(int listener, struct service *other);
