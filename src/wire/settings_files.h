/*
 * The files that give a sandbox this host's name server, mirrors and authorities. The gateway writes their texts. The
 * monitor puts them in the host layer, so that a start from that alone writes none; in any other the guest does.
 */
#pragma once

enum settings_file {
	SETTINGS_RESOLVER,
	SETTINGS_PIP,
	SETTINGS_NPM,
	SETTINGS_APT_MIRRORS,
	SETTINGS_APT_PROXY,
	SETTINGS_ALL_AUTHORITIES,
	SETTINGS_PRIVATE_AUTHORITIES,
	SETTINGS_FILE_COUNT,
};

extern const char *const settings_paths[SETTINGS_FILE_COUNT];
