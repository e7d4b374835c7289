// `cnote://`: every path names one note of eight bytes, which can be edited and has a property. It has the entries and the
// records that 1.1 has added for a filesystem.

#include <plugdock_plugin.h>

static uint8_t note[] = "a C note";
#define LEN (sizeof note - 1)

static PlugdockCode create(void *plugin, const PlugdockCall *call, const PlugdockContext *context, void **fs) {
  (void)plugin, (void)call, (void)context;
  *fs = note;
  return PLUGDOCK_OK;
}

static void nothing_to_free(void *handle) { (void)handle; }

static uint64_t capabilities(void *fs) { return fs ? PLUGDOCK_CAN_VARY : 0; }

static PlugdockCode capabilities_at(void *fs, const PlugdockCall *call, PlugdockStr path, uint64_t *out) {
  (void)fs, (void)call, (void)path;
  *out = PLUGDOCK_CAN_WRITE | PLUGDOCK_CAN_IN_MEMORY | PLUGDOCK_CAN_IGNORE_CASE;
  return PLUGDOCK_OK;
}

static PlugdockCode describe(void *handle, const PlugdockCall *call, PlugdockMetadata *out) {
  (void)handle, (void)call;
  PlugdockMetadata metadata = {.struct_size = sizeof metadata, .kind = PLUGDOCK_KIND_FILE, .known = PLUGDOCK_KNOWN_SIZE, .size = LEN};
  plugdock_write_struct(out, &metadata);
  return PLUGDOCK_OK;
}

static PlugdockCode stat_path(void *fs, const PlugdockCall *call, PlugdockStr path, PlugdockMetadata *out) {
  (void)path;
  return describe(fs, call, out);
}

static PlugdockCode open_note(void *fs, const PlugdockCall *call, PlugdockStr path, void **out) {
  (void)call, (void)path;
  *out = fs;
  return PLUGDOCK_OK;
}

static PlugdockCode create_note(void *fs, const PlugdockCall *call, PlugdockStr path, uint32_t permissions, void **out) {
  (void)fs, (void)call, (void)path, (void)permissions, (void)out;
  return PLUGDOCK_ALREADY_EXISTS;
}

static PlugdockCode read_at(void *handle, const PlugdockCall *call, uint64_t offset, uint8_t *buffer, size_t len, uint32_t flags,
                            size_t *filled) {
  (void)handle, (void)call, (void)flags;
  for (*filled = 0; *filled < len && offset < LEN; ++*filled) buffer[*filled] = note[offset++];
  return PLUGDOCK_OK;
}

static PlugdockCode write_at(void *handle, const PlugdockCall *call, uint64_t offset, PlugdockStr bytes) {
  (void)call;
  if (offset > LEN || bytes.len > LEN - offset) return PLUGDOCK_RESOURCE_EXHAUSTED;
  memcpy((uint8_t *)handle + offset, bytes.data, bytes.len);
  return PLUGDOCK_OK;
}

static PlugdockCode set_size(void *handle, const PlugdockCall *call, uint64_t size) {
  (void)handle, (void)call;
  return size == LEN ? PLUGDOCK_OK : PLUGDOCK_RESOURCE_EXHAUSTED;
}

static PlugdockCode properties(void *handle, const PlugdockCall *call, const PlugdockPropertySink *sink) {
  (void)handle, (void)call;
  return sink->emit(sink->context, plugdock_str("content-type"), plugdock_str("text/plain"));
}

static PlugdockCode stat_properties(void *fs, const PlugdockCall *call, PlugdockStr path, const PlugdockPropertySink *sink,
                                    PlugdockMetadata *out) {
  PlugdockCode code = properties(fs, call, sink);
  return code == PLUGDOCK_OK ? stat_path(fs, call, path, out) : code;
}

static PlugdockCode space(void *fs, const PlugdockCall *call, PlugdockStr path, PlugdockSpace *out) {
  (void)fs, (void)call, (void)path;
  PlugdockSpace room = {.struct_size = sizeof room, .used = LEN, .total = LEN + 1, .available = 1};
  plugdock_write_struct(out, &room);
  return PLUGDOCK_OK;
}

static const PlugdockFilesystemTable filesystem = {
    PLUGDOCK_FILESYSTEM_HEADER, .create = create, .destroy = nothing_to_free, .capabilities = capabilities,
    .stat = stat_path, .open = open_note, .capabilities_at = capabilities_at, .open_editor = open_note,
    .create_editor = create_note, .space = space, .stat_properties = stat_properties,
};
static const PlugdockReaderTable reader = {
    PLUGDOCK_READER_HEADER, .close = nothing_to_free, .read_at = read_at, .stat = describe, .properties = properties,
};
static const PlugdockEditorTable editor = {
    PLUGDOCK_EDITOR_HEADER, .close = nothing_to_free, .read_at = read_at, .stat = describe, .write_at = write_at, .set_size = set_size,
};
static const PlugdockPluginTable table = {PLUGDOCK_PLUGIN_HEADER, .filesystem = &filesystem, .reader = &reader, .editor = &editor};

PLUGDOCK_EXPORT_PLUGIN(cnote, "1.1.0", "One note", &table, PLUGDOCK_SCHEME("cnote"), PLUGDOCK_USES(FILESYSTEM),
                       PLUGDOCK_USES(READER), PLUGDOCK_USES(EDITOR), PLUGDOCK_ASKS_FOR(READ, "/srv/notes", "To read"),
                       PLUGDOCK_OPTION(PLUGDOCK_OPTION_STRING, PLUGDOCK_OPTION_FLAG_REQUIRED | PLUGDOCK_OPTION_FLAG_PATH,
                                       "home", "", "Unused"))
