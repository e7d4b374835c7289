// An object store in memory, in plain C. It has no real directories: a directory is the start of some
// object's name. The host adds copy, move, glob, walk and the rest.
//
//   cc -shared -fPIC -pthread -I DIRECTORY_OF_THE_HEADER cfs.c -o libcfs.so

#include <plugdock_plugin.h>
#include <pthread.h>
#include <stdlib.h>

// It never changes once it is in the store. Readers count as its users, so it outlives its name.
typedef struct {
  size_t users, name_len, len, capacity;
  uint8_t *bytes;
  uint8_t name[];
} Object;

// One instance. Any number of threads use it at once.
typedef struct {
  pthread_mutex_t lock;
  Object **objects;  // Sorted by name.
  size_t count, capacity;
} Store;

typedef struct {
  Store *store;
  Object *object;
  uint32_t mode;
} Draft;

static Object *retain(Object *object) {
  __atomic_add_fetch(&object->users, 1, __ATOMIC_RELAXED);
  return object;
}

static void release(void *handle) {
  Object *object = handle;
  if (__atomic_sub_fetch(&object->users, 1, __ATOMIC_ACQ_REL) > 0) return;
  free(object->bytes);
  free(object);
}

// Compares the start of a name with `path` and, for what is inside a directory, a slash.
static int compare(const Object *object, PlugdockStr path, int inside) {
  size_t common = object->name_len < path.len ? object->name_len : path.len;
  int order = common ? memcmp(object->name, path.data, common) : 0;
  if (order || object->name_len < path.len) return order ? order : -1;
  if (!inside) return object->name_len > path.len;
  return path.len == 0 ? 0 : object->name_len == path.len ? -1 : object->name[path.len] - '/';
}

// Whether anything matches, and the index of the first match or of where it would go.
static int find(const Store *store, PlugdockStr path, int inside, size_t *index) {
  size_t low = 0, high = store->count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (compare(store->objects[middle], path, inside) < 0) low = middle + 1;
    else high = middle;
  }
  *index = low;
  return low < store->count && compare(store->objects[low], path, inside) == 0;
}

static PlugdockStr without_slash(PlugdockStr path) {
  while (path.len && path.data[path.len - 1] == '/') path.len--;
  return path;
}

// A null object stands for a directory.
static PlugdockMetadata describe(const Object *object) {
  PlugdockMetadata metadata;
  PLUGDOCK_INIT(metadata);
  metadata.kind = object ? PLUGDOCK_KIND_FILE : PLUGDOCK_KIND_DIRECTORY;
  if (object) metadata.known = PLUGDOCK_KNOWN_SIZE, metadata.size = object->len;
  return metadata;
}

// A message gives only the cause. The host adds the operation, the path and the plugin.
static PlugdockCode out_of_memory(const PlugdockCall *call) {
  return plugdock_fail(call, PLUGDOCK_RESOURCE_EXHAUSTED, 0, "out of memory");
}

static PlugdockCode create(void *plugin, const PlugdockCall *call, const PlugdockContext *context, void **out) {
  (void)plugin, (void)context;
  Store *store = calloc(1, sizeof *store);
  if (!store) return out_of_memory(call);
  pthread_mutex_init(&store->lock, NULL);
  *out = store;
  return PLUGDOCK_OK;
}

static void destroy(void *fs) {
  Store *store = fs;
  while (store->count) release(store->objects[--store->count]);
  pthread_mutex_destroy(&store->lock);
  free(store->objects);
  free(store);
}

static uint64_t capabilities(void *fs) {
  (void)fs;
  return PLUGDOCK_CAN_LIST | PLUGDOCK_CAN_WRITE | PLUGDOCK_CAN_REPLACE | PLUGDOCK_CAN_CREATE_NEW |
         PLUGDOCK_CAN_BYTE_NAMES;
}

static PlugdockCode stat_path(void *fs, const PlugdockCall *call, PlugdockStr path, PlugdockMetadata *out) {
  (void)call;
  Store *store = fs;
  size_t index;
  pthread_mutex_lock(&store->lock);
  int is_file = find(store, path, 0, &index);
  PlugdockMetadata metadata = describe(is_file ? store->objects[index] : NULL);
  int exists = is_file || without_slash(path).len == 0 || find(store, without_slash(path), 1, &index);
  pthread_mutex_unlock(&store->lock);
  if (!exists) return PLUGDOCK_NOT_FOUND;
  plugdock_write_struct(out, &metadata);
  return PLUGDOCK_OK;
}

static PlugdockCode list(void *fs, const PlugdockCall *call, PlugdockStr path, const PlugdockEntrySink *sink) {
  Store *store = fs;
  size_t first, count = 0;
  path = without_slash(path);
  // Collected first: the sink may call back into this filesystem.
  pthread_mutex_lock(&store->lock);
  find(store, path, 1, &first);
  while (first + count < store->count && compare(store->objects[first + count], path, 1) == 0) count++;
  Object **inside = malloc((count + 1) * sizeof *inside);
  for (size_t index = 0; inside && index < count; index++) inside[index] = retain(store->objects[first + index]);
  pthread_mutex_unlock(&store->lock);
  if (!inside) return out_of_memory(call);

  PlugdockCode code = count || path.len == 0 ? PLUGDOCK_OK : PLUGDOCK_NOT_FOUND;
  for (size_t index = 0, start = path.len ? path.len + 1 : 0; index < count && code == PLUGDOCK_OK; index++) {
    const Object *object = inside[index];
    const uint8_t *slash = memchr(object->name + start, '/', object->name_len - start);
    PlugdockStr whole = {object->name, slash ? (size_t)(slash - object->name) : object->name_len};
    // The first object in a subdirectory stands for it.
    if (slash && index > 0 && compare(inside[index - 1], whole, 1) == 0) continue;
    PlugdockMetadata metadata = describe(slash ? NULL : object);
    code = sink->emit(sink->context, (PlugdockStr){whole.data + start, whole.len - start}, &metadata);
  }
  while (count) release(inside[--count]);
  free(inside);
  return code;
}

static PlugdockCode open_file(void *fs, const PlugdockCall *call, PlugdockStr path, void **out) {
  (void)call;
  Store *store = fs;
  size_t index;
  pthread_mutex_lock(&store->lock);
  int found = find(store, path, 0, &index);
  if (found) *out = retain(store->objects[index]);
  pthread_mutex_unlock(&store->lock);
  return found ? PLUGDOCK_OK : PLUGDOCK_NOT_FOUND;
}

static PlugdockCode read_at(void *reader, const PlugdockCall *call, uint64_t offset, uint8_t *buffer, size_t len,
                            uint32_t flags, size_t *filled) {
  (void)call;
  const Object *object = reader;
  // A later host may know more flags.
  if (flags & ~PLUGDOCK_BUFFER_INITIALIZED) return PLUGDOCK_UNIMPLEMENTED;
  size_t rest = offset < object->len ? object->len - offset : 0;
  *filled = len < rest ? len : rest;
  if (*filled) memcpy(buffer, object->bytes + offset, *filled);
  return PLUGDOCK_OK;
}

static PlugdockCode delete_file(void *fs, const PlugdockCall *call, PlugdockStr path) {
  (void)call;
  Store *store = fs;
  size_t index;
  pthread_mutex_lock(&store->lock);
  int found = find(store, path, 0, &index);
  if (found) {
    release(store->objects[index]);
    memmove(store->objects + index, store->objects + index + 1, (--store->count - index) * sizeof(Object *));
  }
  pthread_mutex_unlock(&store->lock);
  return found ? PLUGDOCK_OK : PLUGDOCK_NOT_FOUND;
}

static PlugdockCode open_writer(void *fs, const PlugdockCall *call, PlugdockStr path,
                                const PlugdockWriteOptions *options, void **out) {
  uint32_t mode = options->mode;
  int is_known = mode == PLUGDOCK_WRITE_TRUNCATE || mode == PLUGDOCK_WRITE_REPLACE || mode == PLUGDOCK_WRITE_CREATE_NEW;
  if (!is_known || plugdock_has_unknown_fields(options, sizeof *options)) return PLUGDOCK_UNIMPLEMENTED;
  if (path.len == 0 || without_slash(path).len != path.len) {
    return plugdock_fail(call, PLUGDOCK_FAILED_PRECONDITION, 0, "it is a directory's name");
  }
  Draft *draft = malloc(sizeof *draft);
  Object *object = calloc(1, sizeof *object + path.len);
  if (!draft || !object) return free(draft), free(object), out_of_memory(call);
  memcpy(object->name, path.data, object->name_len = path.len);
  *draft = (Draft){fs, retain(object), mode};
  *out = draft;
  return PLUGDOCK_OK;
}

static PlugdockCode write_bytes(void *writer, const PlugdockCall *call, PlugdockStr bytes) {
  Object *object = ((Draft *)writer)->object;
  if (bytes.len > object->capacity - object->len) {
    uint8_t *larger = realloc(object->bytes, 2 * object->len + bytes.len);
    if (!larger) return out_of_memory(call);
    object->bytes = larger, object->capacity = 2 * object->len + bytes.len;
  }
  if (bytes.len) memcpy(object->bytes + object->len, bytes.data, bytes.len);
  object->len += bytes.len;
  return PLUGDOCK_OK;
}

static PlugdockCode tell(void *writer, const PlugdockCall *call, uint64_t *offset) {
  (void)call;
  *offset = ((Draft *)writer)->object->len;
  return PLUGDOCK_OK;
}

// Nothing shows until the commit, so there is nothing to undo.
static PlugdockCode abort_draft(void *writer, const PlugdockCall *call) {
  (void)call;
  release(((Draft *)writer)->object);
  free(writer);
  return PLUGDOCK_OK;
}

static PlugdockCode insert(Store *store, const PlugdockCall *call, Object *object, uint32_t mode) {
  size_t index;
  if (find(store, (PlugdockStr){object->name, object->name_len}, 0, &index)) {
    if (mode == PLUGDOCK_WRITE_CREATE_NEW) return PLUGDOCK_ALREADY_EXISTS;
    release(store->objects[index]);
  } else {
    if (store->count == store->capacity) {
      Object **larger = realloc(store->objects, (2 * store->count + 1) * sizeof *larger);
      if (!larger) return out_of_memory(call);
      store->objects = larger, store->capacity = 2 * store->count + 1;
    }
    memmove(store->objects + index + 1, store->objects + index, (store->count++ - index) * sizeof(Object *));
  }
  store->objects[index] = retain(object);
  return PLUGDOCK_OK;
}

// It frees the writer, also when it fails.
static PlugdockCode commit(void *writer, const PlugdockCall *call, uint32_t flags) {
  Draft *draft = writer;
  pthread_mutex_lock(&draft->store->lock);
  PlugdockCode code = flags & ~PLUGDOCK_DURABLE ? PLUGDOCK_UNIMPLEMENTED : insert(draft->store, call, draft->object, draft->mode);
  pthread_mutex_unlock(&draft->store->lock);
  abort_draft(draft, call);
  return code;
}

static const PlugdockFilesystemTable filesystem = {
    PLUGDOCK_FILESYSTEM_HEADER, .create = create, .destroy = destroy,         .capabilities = capabilities,
    .stat = stat_path,          .list = list,     .open_writer = open_writer, .delete_file = delete_file,
    .open = open_file,
};
static const PlugdockReaderTable reader = {PLUGDOCK_READER_HEADER, .close = release, .read_at = read_at};
static const PlugdockWriterTable writer = {
    PLUGDOCK_WRITER_HEADER, .write = write_bytes, .tell = tell, .commit = commit, .abort = abort_draft,
};
static const PlugdockPluginTable table = {
    PLUGDOCK_PLUGIN_HEADER, .filesystem = &filesystem, .reader = &reader, .writer = &writer,
};

PLUGDOCK_EXPORT_PLUGIN(cfs, "0.1.0", "Objects in memory", &table, PLUGDOCK_SCHEME("cfs"),
                       PLUGDOCK_USES(FILESYSTEM), PLUGDOCK_USES(READER), PLUGDOCK_USES(WRITER))
