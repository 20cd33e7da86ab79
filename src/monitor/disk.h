/* Reaching what a sandbox wrote, from outside. */
#pragma once

#include "monitor/box.h"

/* Notes the loop device of a sandbox that is starting. */
int disk_note_device(const struct box *box, const char *device, struct error *err);
/* Makes box_disk_path() show what it wrote, whatever its state. The caller is a job with its own mounts. */
int disk_reach(const struct box *box, struct error *err);
/* Mounts an image's device there. A second mount of a device shares the first one's file system. */
int disk_mount(const char *device, struct error *err);
/* Calls image_go_direct() for a live sandbox's image, which waits for the host's disk. */
void disk_go_direct(const struct box *box);
