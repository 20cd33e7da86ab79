/*
 * What the server may ask of the monitor. Requests carry ids and numbers, and no path of the host but that
 * of a folder to mount, which the monitor checks against a list fixed at its start.
 *
 * A connection to monitor/socket in the state folder carries one request and its answer, which has the request's
 * type or is an error. Only MONITOR_HELLO's stays open: the monitor does not exit while it has one.
 */
#pragma once

#include "wire/shares.h"

#define MONITOR_PROTOCOL_VERSION 1
#define MONITOR_FOLDER "monitor"
#define MONITOR_SOCKET "socket"
#define MONITOR_LOG "monitor.log"
#define MONITOR_LOCK "lock" /* held for the monitor's life; its first line is the monitor's PID */
/* A new monitor sends an empty MONITOR_HELLO, or the reason why it cannot run, on this descriptor. */
#define MONITOR_READY_FD 3

/* Ids of sandboxes and layers are letters, digits, "-" and "_". */
#define MONITOR_ID_MAX 64
#define MONITOR_LAYERS_MAX 480 /* the kernel takes 500 */
/* The built-in layer, which brings the host's /usr with it. */
#define MONITOR_HOST_LAYER "host"

enum monitor_request {
	MONITOR_HELLO = 1,      /* version, any settings files as PATH=TEXT -> version, report */
	MONITOR_LIST,           /* -> count, then an id and a state for each */
	MONITOR_CREATE,         /* id, spec -> handles */
	MONITOR_CHECK,          /* id; repairs the disk of a stopped sandbox */
	MONITOR_START,          /* id -> handles */
	MONITOR_ATTACH,         /* id -> handles */
	MONITOR_FREEZE,         /* id */
	MONITOR_THAW,           /* id */
	MONITOR_STOP,           /* id */
	MONITOR_DESTROY,        /* id */
	MONITOR_USAGE,          /* id -> usage */
	MONITOR_LIST_LAYERS,    /* -> true, an id and a size for each, then false */
	MONITOR_UNPACK,         /* layer, lower layers, archive, most bytes */
	MONITOR_COMMIT,         /* id, layer, whether to thaw -> layers */
	MONITOR_COMPARE,        /* id, comparison -> changes, "", whether truncated */
	MONITOR_RENAME_LAYER,   /* layer, new id */
	MONITOR_REMOVE_LAYER,   /* layer */
	MONITOR_CREATE_VOLUME,  /* volume */
	MONITOR_REMOVE_VOLUME,  /* volume */
	MONITOR_USE_VOLUME,     /* see wire/volume.h */
	MONITOR_COPY_IN,        /* folder copy, lower layers, user, most bytes */
	MONITOR_APPLY,          /* id, folder copy, whether to thaw -> changes, "", false */
	MONITOR_CREATE_STOPPED, /* id, spec */
	MONITOR_SAVE_MEMORY,    /* id, layer, whether to wait for the disk */
	MONITOR_REMOVE_MEMORY,  /* layer */
	MONITOR_MOVE_TO_DISK,   /* id */
	MONITOR_RESTORE,        /* id, whether its own processes or its layer's -> true, or nothing if none */
	MONITOR_EXPORT_LAYER,   /* layer, file to fill */
	MONITOR_IMPORT_LAYER,   /* layer, such a file */
	MONITOR_EXPORT_FILES,   /* id, file to fill; the sandbox is left frozen */
	MONITOR_IMPORT_FILES,   /* id, such a file */
	MONITOR_RELIMIT,        /* id, limits with the same disk */
	MONITOR_REQUEST_COUNT,
};

enum monitor_state {
	MONITOR_STOPPED, /* files only: it was stopped, its guest ended, or the host rebooted */
	MONITOR_RUNNING,
	MONITOR_FROZEN,
	MONITOR_ON_DISK, /* stopped, with its processes saved */
};

/* The least that a sandbox can start with. */
#define MONITOR_MEMORY_MB_MIN 16
#define MONITOR_DISK_MB_MIN 8
#define MONITOR_PROCESSES_MIN 8

struct monitor_limits {
	uint32_t memory_mb;
	uint32_t cpu_count;
	uint32_t disk_mb;
	uint32_t process_count; /* threads count too */
};

struct monitor_spec {
	struct strings layers; /* the lowest first */
	struct monitor_limits limits;
	struct shares shares;
};

#define MONITOR_LISTENERS_MAX 8

/* The descriptors of a running or frozen sandbox. Each start has new ones. */
struct monitor_handles {
	int pidfd;                            /* the guest; readable once the sandbox has ended */
	int guest_socket;                     /* O_PATH, for socket_connect_path_fd(); it takes connections at once */
	int listeners[MONITOR_LISTENERS_MAX]; /* the gateway's, in the order of monitor/network.h; the rest are -1 */
};

#define MONITOR_HANDLES_NONE ((struct monitor_handles){-1, -1, {-1, -1, -1, -1, -1, -1, -1, -1}})

struct monitor_usage {
	uint64_t cpu_us;       /* since the latest start */
	uint64_t memory_bytes; /* without cached files */
	uint64_t cache_bytes;
	uint64_t disk_bytes;
};

enum monitor_feature {
	MONITOR_ISOLATION, /* without it, no sandbox starts */
	MONITOR_MEMORY_LIMIT,
	MONITOR_CPU_LIMIT,
	MONITOR_PROCESS_LIMIT,
	MONITOR_DISK_LIMIT,
	MONITOR_PAUSE,
	MONITOR_MEMORY_SNAPSHOTS, /* the monitor says only whether they are worth a trial */
	MONITOR_FEATURE_COUNT,
};

enum monitor_support {
	MONITOR_MISSING, /* a request for it must be refused */
	MONITOR_PARTIAL, /* by a weaker means, which holds for code that does not fight it */
	MONITOR_ENFORCED,
};

struct monitor_finding {
	enum monitor_support support;
	char detail[ERROR_MESSAGE_MAX]; /* the means; for a lack, also its cause and its remedy */
};

/* What this host can do. */
struct monitor_report {
	struct monitor_finding features[MONITOR_FEATURE_COUNT];
	uint32_t cpu_count; /* the most that a sandbox can get */
	bool can_relimit;
};

/* Such as "memory limit". */
const char *monitor_feature_name(enum monitor_feature feature);
bool monitor_id_is_valid(const char *id);
size_t monitor_hash_id(const char *id);
int monitor_spec_check(const struct monitor_spec *spec, struct error *err);
void monitor_spec_free(struct monitor_spec *spec);
void monitor_handles_close(struct monitor_handles *handles);

void monitor_put_limits(struct message *message, const struct monitor_limits *limits);
void monitor_get_limits(struct message *message, struct monitor_limits *limits);
void monitor_put_spec(struct message *message, const struct monitor_spec *spec);
void monitor_get_spec(struct message *message, struct monitor_spec *spec);
void monitor_put_handles(struct message *message, const struct monitor_handles *handles);
void monitor_get_handles(struct message *message, struct monitor_handles *handles);
void monitor_put_usage(struct message *message, const struct monitor_usage *usage);
void monitor_get_usage(struct message *message, struct monitor_usage *usage);
void monitor_put_report(struct message *message, const struct monitor_report *report);
void monitor_get_report(struct message *message, struct monitor_report *report);
