/* Giving a running sandbox other limits. It is for spares, in which only the guest runs: no command would notice. */
#pragma once

#include "monitor/request.h"

/* The fleet answers, unless this fails. After a failure there, the sandbox is fit only to be destroyed. */
int answer_relimit(struct request *request, struct error *err);
