/*
 * Layers: read-only trees in layers/ID, stored shifted into the sandboxes' ids.
 *
 * MONITOR_HOST_LAYER stands for layers/host-STAMP, which holds all of the host template but the host's /usr. The stamp
 * changes when the host's packages or the settings files do, and the next sandbox to start then has a new one made.
 */
#pragma once

#include "base/strings.h"
#include "monitor/ids.h"

#define LAYERS_FOLDER "layers"
#define SANDBOX_HOST_NAME "cubby"

/* Takes PATH=TEXT, and passes over any path that wire/settings_files.h does not list. */
void host_layer_set_files(const struct strings *files);
/* The name of the host layer that fits the host as it is now, for the caller to free. */
char *host_layer_name(void);
/* The same, after making the layer if need be. `guest` is the program that serves as sudo. */
char *host_layer_get(const struct ids *ids, int guest, struct error *err);

/* Whether a name in layers/ is a host layer, whole or half made. */
bool host_layer_is(const char *name);
