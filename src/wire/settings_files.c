#include "wire/settings_files.h"

const char *const settings_paths[SETTINGS_FILE_COUNT] = {
	[SETTINGS_RESOLVER] = "/etc/resolv.conf",
	[SETTINGS_PIP] = "/etc/xdg/pip/pip.conf",
	[SETTINGS_NPM] = "/etc/npmrc",
	[SETTINGS_APT_MIRRORS] = "/etc/cubby/apt-mirrors",
	[SETTINGS_APT_PROXY] = "/etc/apt/apt.conf.d/01cubby-proxy",
	[SETTINGS_ALL_AUTHORITIES] = "/etc/ssl/certs/ca-certificates.crt",
	[SETTINGS_PRIVATE_AUTHORITIES] = "/etc/cubby/private-ca.crt",
};
