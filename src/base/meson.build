base_sources = files(
  'beneath.c',
  'buffer.c',
  'clock.c',
  'embedded.c',
  'encoding.c',
  'error.c',
  'expansion.c',
  'file.c',
  'glob.c',
  'io.c',
  'log.c',
  'media_type.c',
  'memory.c',
  'path.c',
  'random.c',
  'rate.c',
  'socket.c',
  'staging.c',
  'strings.c',
  'text.c',
  'text_file.c',
  'thread.c',
)

# For `cubby` and the monitor. The guest is static, and can load nothing.
loader_sources = files('libarchive.c', 'library.c')
cubby_sources += loader_sources

# These need libraries that only `cubby` links.
cubby_sources += files(
  'crypto.c',
  'gzip.c',
  'json.c',
  'libcurl.c',
  'log_json.c',
  'resolve.c',
)
