/* The nncts driver for libneuralnetworks.so: version 1 of the driver protocol on stdin and stdout.
 * SPDX-License-Identifier: Apache-2.0
 *
 *     cc -O2 nncts_driver.c -o nncts_driver -ldl
 *     nncts_driver [--library PATH] [--device NAME]
 *
 * It needs no NNAPI header, and follows the same rules as the `nnapi` backend.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "fields and tensors are used in place, which takes a little-endian machine"
#endif

enum { VERSION = 1, ONE_DEVICE = 1, SUPERVISED = 2, MAX_PAYLOAD = 1 << 30, MAX_RANK = 32 };
enum { HELLO = 1, CONVERT, PREPARE, EXECUTE, RELEASE, DONE = 129, FAILED, DIED };
enum { UNSUPPORTED = 1, REJECTED, LOOP_TIMEOUT, ERROR, CRASH, RIG_FAULT, UNAVAILABLE };
enum { INPUT, OUTPUT, CONSTANT, INTERNAL, OMITTED, SUBGRAPH };
enum { BAD_DATA = 4, INSUFFICIENT_SIZE = 8, MISSED_DEADLINE = 10, DEAD_OBJECT = 14 };
enum { PER_CHANNEL = 11, OEM_BYTE = 10001, WHILE = 97, FIRST_EX_CODE = 50000 };
enum { GUARD_BYTES = 64, FIRST_CAPACITY = 1 << 12, MAX_CAPACITY = 1 << 29, MAX_NESTING = 64 };

/* ---- Failure and memory ---- */

static jmp_buf on_failure;
static uint32_t failure_reason;
static char failure_message[2048];

/* Ends the request that is being answered. */
__attribute__((noreturn, format(printf, 2, 3))) static void fail(uint32_t reason,
                                                                 const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure_message, sizeof failure_message, format, arguments);
    va_end(arguments);
    failure_reason = reason;
    longjmp(on_failure, 1);
}

/* Blocks are freed a pool at a time, so that failing leaks nothing. */
typedef union Block { union Block *next; long double alignment; } Block;
static Block *model_pool, *request_pool;

static void *allocate(Block **pool, size_t count, size_t size) {
    Block *block = count <= MAX_PAYLOAD / size ? calloc(1, sizeof *block + count * size) : NULL;
    if (!block) fail(ERROR, "the driver is out of memory");
    block->next = *pool;
    *pool = block;
    return block + 1;
}

static void *duplicate(Block **pool, const void *data, size_t size) {
    return memcpy(allocate(pool, size + 1, 1), data, size); /* It ends in a NUL. */
}

static void empty(Block **pool) {
    while (*pool) {
        Block *next = (*pool)->next;
        free(*pool);
        *pool = next;
    }
}

/* ---- Frames ---- */

typedef struct { char marker[8]; uint32_t kind, sequence, length, payload_crc, crc; } Header;
static const char MARKER[] = "\xf5NNCTS\r\n";
static FILE *requests, *replies;

static uint32_t crc32_of(const void *data, size_t size) {
    static uint32_t table[256];
    if (!table[255])
        for (uint32_t byte = 0; byte < 256; byte++) {
            uint32_t value = byte;
            for (int bit = 0; bit < 8; bit++) value = (value >> 1) ^ (value & 1 ? 0xEDB88320u : 0);
            table[byte] = value;
        }
    const uint8_t *bytes = data;
    uint32_t crc = 0xFFFFFFFFu;
    for (size_t i = 0; i < size; i++) crc = table[(crc ^ bytes[i]) & 0xFF] ^ (crc >> 8);
    return ~crc;
}

static uint32_t header_crc(const Header *header) {
    return crc32_of(header, sizeof *header - sizeof header->crc);
}

/* Skips to the next intact header. False once the requests have ended. */
static bool read_header(Header *header) {
    uint8_t *window = (uint8_t *)header;
    if (fread(header, sizeof *header, 1, requests) != 1) return false;
    while (memcmp(header->marker, MARKER, sizeof header->marker) ||
           header->crc != header_crc(header) || header->length > MAX_PAYLOAD) {
        memmove(window, window + 1, sizeof *header - 1);
        if (fread(window + sizeof *header - 1, 1, 1, requests) != 1) return false;
    }
    return true;
}

static uint8_t *reply;
static size_t reply_length, reply_capacity;

static void put(const void *data, size_t size) {
    if (size > MAX_PAYLOAD - reply_length) fail(ERROR, "the outputs are past the limit of 1 GiB");
    if (reply_length + size > reply_capacity) {
        size_t capacity = reply_length + size + sizeof failure_message * 2;
        uint8_t *larger = realloc(reply, capacity);
        if (!larger) fail(ERROR, "the driver is out of memory");
        reply = larger;
        reply_capacity = capacity;
    }
    if (size) memcpy(reply + reply_length, data, size);
    reply_length += size;
}

static void put_word(uint32_t value) { put(&value, 4); }

static void put_bytes(const void *data, size_t size) {
    put_word((uint32_t)size);
    put(data, size);
    put("\0\0\0", -size % 4);
}

static void put_text(const char *text) { put_bytes(text, strlen(text)); }

static void send_reply(uint32_t kind, uint32_t sequence) {
    Header header = {{0}, kind, sequence, (uint32_t)reply_length, crc32_of(reply, reply_length), 0};
    memcpy(header.marker, MARKER, sizeof header.marker);
    header.crc = header_crc(&header);
    fwrite(&header, sizeof header, 1, replies);
    if (reply_length) fwrite(reply, reply_length, 1, replies);
    fflush(replies);
    reply_length = 0;
}

/* ---- Fields. Each is a multiple of four bytes, so they can be used where they lie. ---- */

typedef struct { const uint8_t *at; size_t left; } Reader;
typedef struct { uint32_t count; const uint32_t *at; } List;
typedef struct { uint32_t size; const void *at; } Bytes;

static void require(bool condition) {
    if (!condition) fail(ERROR, "the request is malformed");
}

static const void *take(Reader *reader, uint64_t size) {
    require(size <= reader->left);
    const void *start = reader->at;
    reader->at += size;
    reader->left -= (size_t)size;
    return start;
}

static uint32_t take_word(Reader *reader) { return *(const uint32_t *)take(reader, 4); }

/* The number of items that follow, each of at least `least` bytes. */
static uint32_t take_count(Reader *reader, size_t least) {
    uint32_t count = take_word(reader);
    require(count <= reader->left / least);
    return count;
}

static List take_list(Reader *reader) {
    uint32_t count = take_word(reader);
    return (List){count, take(reader, 4 * (uint64_t)count)};
}

static List take_indices(Reader *reader, uint32_t limit) {
    List indices = take_list(reader);
    for (uint32_t i = 0; i < indices.count; i++) require(indices.at[i] < limit);
    return indices;
}

static Bytes take_bytes(Reader *reader) {
    uint32_t size = take_word(reader);
    return (Bytes){size, take(reader, (uint64_t)size + -size % 4)};
}

static const char *take_text(Reader *reader) {
    Bytes text = take_bytes(reader);
    return duplicate(&model_pool, text.at, text.size);
}

/* ---- The model ---- */

typedef struct { uint32_t size; bool is_tensor, is_float; } Type;

static Type type_of(uint32_t code) {
    static const Type types[] = {
        {4, 0, 1}, {4, 0, 0}, {4, 0, 0}, {4, 1, 1}, {4, 1, 0}, {1, 1, 0}, {1, 0, 0}, {2, 1, 0},
        {2, 1, 1}, {1, 1, 0}, {2, 0, 1}, {1, 1, 0}, {2, 1, 0}, {1, 1, 0}, {1, 1, 0}, {4, 0, 0}};
    if (code == OEM_BYTE) return (Type){1, 1, 0};
    require(code < sizeof types / sizeof *types);
    return types[code];
}

/* In bytes; any size past the limit comes out as one more than the limit. */
static size_t size_of(uint32_t type, List shape) {
    uint64_t size = type_of(type).size;
    for (uint32_t i = 0; i < shape.count; i++) {
        size *= shape.at[i];
        if (size > MAX_PAYLOAD) size = MAX_PAYLOAD + 1;
    }
    return (size_t)size;
}

typedef struct {
    uint32_t type, role;
    float scale;
    int32_t zero_point;
    uint32_t channel_axis, subgraph;
    List shape, channel_scales;
    Bytes data;
} Operand;

typedef struct { int32_t code; const char *name, *extension; List inputs, outputs; } Operation;

typedef struct Graph {
    uint32_t operand_count, operation_count;
    Operand *operands;
    Operation *operations;
    List inputs, outputs;
    void *handle;
    struct Graph *built_before;
} Graph;

static struct {
    bool present, relaxed, loops;
    uint32_t number, level, graph_count;
    Graph *graphs, *built_last;
    void *compilation;
    bool compiled;
    bool second_run; /* It has run the model, so a failure is no verdict on it. */
} model;

static void take_operand(Reader *reader, Operand *operand) {
    operand->type = take_word(reader);
    operand->role = take_word(reader);
    memcpy(&operand->scale, take(reader, 4), 4);
    operand->zero_point = (int32_t)take_word(reader);
    operand->channel_axis = take_word(reader);
    operand->subgraph = take_word(reader);
    operand->shape = take_list(reader);
    operand->channel_scales = take_list(reader);
    take_bytes(reader); /* Its name. */
    operand->data = take_bytes(reader);
    size_t size = size_of(operand->type, operand->shape);
    require(operand->role <= SUBGRAPH && operand->shape.count <= MAX_RANK);
    require(operand->data.size == (operand->role == CONSTANT ? size : 0));
    require(operand->role != SUBGRAPH || operand->subgraph < model.graph_count - 1);
}

static void take_graph(Reader *reader, Graph *graph) {
    uint32_t operands = graph->operand_count = take_count(reader, 40);
    graph->operands = allocate(&model_pool, operands, sizeof(Operand));
    for (uint32_t i = 0; i < operands; i++) take_operand(reader, &graph->operands[i]);
    graph->operation_count = take_count(reader, 24);
    graph->operations = allocate(&model_pool, graph->operation_count, sizeof(Operation));
    for (uint32_t i = 0; i < graph->operation_count; i++) {
        Operation *operation = &graph->operations[i];
        operation->code = (int32_t)take_word(reader);
        take_word(reader); /* Whether a variation inserted it. */
        operation->name = take_text(reader);
        operation->extension = take_text(reader);
        operation->inputs = take_indices(reader, operands);
        operation->outputs = take_indices(reader, operands);
        model.loops |= operation->code == WHILE && !*operation->extension;
    }
    graph->inputs = take_indices(reader, operands);
    graph->outputs = take_indices(reader, operands);
}

static void take_model(Reader request) {
    /* A copy, as the library may read the constants for as long as the model lives. */
    Reader reader = {duplicate(&model_pool, request.at, request.left), request.left};
    model.relaxed = take_word(&reader);
    model.level = take_word(&reader);
    model.graph_count = take_count(&reader, 16);
    require(model.graph_count > 0);
    model.graphs = allocate(&model_pool, model.graph_count, sizeof(Graph));
    for (uint32_t i = 0; i < model.graph_count; i++) take_graph(&reader, &model.graphs[i]);
    model.present = true;
}

/* ---- The library ---- */

typedef struct {
    int32_t type;
    uint32_t rank;
    const uint32_t *dimensions;
    float scale;
    int32_t zero_point;
} NnType;
typedef struct { uint32_t axis, count; const void *scales; } NnChannelScales;
enum { OPTIONAL, REQUIRED, FOR_DEVICES };

#define INDICES uint32_t, const uint32_t *
#define FUNCTIONS(X)                                                                               \
    X(REQUIRED, int, Model_create, void **)                                                        \
    X(REQUIRED, int, Model_addOperand, void *, const NnType *)                                     \
    X(REQUIRED, int, Model_setOperandValue, void *, int32_t, const void *, size_t)                 \
    X(REQUIRED, int, Model_addOperation, void *, int32_t, INDICES, INDICES)                        \
    X(REQUIRED, int, Model_identifyInputsAndOutputs, void *, INDICES, INDICES)                     \
    X(REQUIRED, int, Model_finish, void *)                                                         \
    X(REQUIRED, void, Model_free, void *)                                                          \
    X(REQUIRED, int, Compilation_create, void *, void **)                                          \
    X(REQUIRED, int, Compilation_finish, void *)                                                   \
    X(REQUIRED, void, Compilation_free, void *)                                                    \
    X(REQUIRED, int, Execution_create, void *, void **)                                            \
    X(REQUIRED, int, Execution_setInput, void *, int32_t, const NnType *, const void *, size_t)    \
    X(REQUIRED, int, Execution_setOutput, void *, int32_t, const NnType *, void *, size_t)         \
    X(REQUIRED, int, Execution_startCompute, void *, void **)                                      \
    X(REQUIRED, void, Execution_free, void *)                                                      \
    X(REQUIRED, int, Event_wait, void *)                                                           \
    X(REQUIRED, void, Event_free, void *)                                                          \
    X(OPTIONAL, int, _getDeviceCount, uint32_t *)                                                  \
    X(FOR_DEVICES, int, _getDevice, uint32_t, void **)                                             \
    X(FOR_DEVICES, int, Device_getName, void *, const char **)                                     \
    X(FOR_DEVICES, int, Model_getSupportedOperationsForDevices, void *, void **, uint32_t, bool *) \
    X(FOR_DEVICES, int, Compilation_createForDevices, void *, void **, uint32_t, void **)          \
    X(OPTIONAL, int64_t, _getRuntimeFeatureLevel, void)                                            \
    X(OPTIONAL, int, Device_getVersion, void *, const char **)                                     \
    X(OPTIONAL, int, Device_getFeatureLevel, void *, int64_t *)                                    \
    X(OPTIONAL, int, Model_relaxComputationFloat32toFloat16, void *, bool)                         \
    X(OPTIONAL, int, Model_setOperandSymmPerChannelQuantParams, void *, int32_t,                   \
      const NnChannelScales *)                                                                     \
    X(OPTIONAL, int, Model_setOperandValueFromModel, void *, int32_t, void *)                      \
    X(OPTIONAL, int, Model_addOperationEx, void *, int32_t, INDICES, INDICES)                      \
    X(OPTIONAL, int, Model_getExtensionOperationType, void *, const char *, uint16_t, int32_t *)   \
    X(OPTIONAL, int, Execution_compute, void *)                                                    \
    X(OPTIONAL, int, Execution_setLoopTimeout, void *, uint64_t)                                   \
    X(OPTIONAL, int, Execution_getOutputOperandRank, void *, int32_t, uint32_t *)                  \
    X(OPTIONAL, int, Execution_getOutputOperandDimensions, void *, int32_t, uint32_t *)

#define DECLARE(need, result, name, ...) result (*name)(__VA_ARGS__);
static struct { FUNCTIONS(DECLARE) } nn;

static const char *library_path = "libneuralnetworks.so", *device_name;
static void *device, *execution;
static int64_t level;
static bool started;

static const char *result_name(int code) {
    static const char *const names[] = {
        "NO_ERROR", "OUT_OF_MEMORY", "INCOMPLETE", "UNEXPECTED_NULL", "BAD_DATA", "OP_FAILED",
        "BAD_STATE", "UNMAPPABLE", "OUTPUT_INSUFFICIENT_SIZE", "UNAVAILABLE_DEVICE",
        "MISSED_DEADLINE_TRANSIENT", "MISSED_DEADLINE_PERSISTENT", "RESOURCE_EXHAUSTED_TRANSIENT",
        "RESOURCE_EXHAUSTED_PERSISTENT", "DEAD_OBJECT"};
    static char number[16];
    snprintf(number, sizeof number, "%d", code);
    return code >= 0 && code <= DEAD_OBJECT ? names[code] : number;
}

/* `bad_data` is the reason to give for that code: from some functions it is a verdict on the
 * model, and from the others only on our call. */
static void check(int code, const char *function, uint32_t bad_data) {
    if (!code) return;
    char call[128];
    snprintf(call, sizeof call, "ANeuralNetworks%s returned %s", function, result_name(code));
    if (!started) fail(UNAVAILABLE, "cannot list the devices: %s", call);
    if (code == DEAD_OBJECT) fail(CRASH, "the driver died: %s", call);
    if (model.second_run) fail(ERROR, "on a second run, %s", call);
    if (code == BAD_DATA && model.level > level)
        fail(UNSUPPORTED, "the model is newer than feature level %lld: %s", (long long)level, call);
    fail(code == BAD_DATA ? bad_data : ERROR, "%s", call);
}

#define CALL(name, ...) check(nn.name(__VA_ARGS__), #name, ERROR)
#define JUDGE(name, ...) check(nn.name(__VA_ARGS__), #name, REJECTED)
#define NEED(name) \
    if (!nn.name) fail(UNSUPPORTED, "the library has no ANeuralNetworks" #name)
#define ENDS(part) part->inputs.count, part->inputs.at, part->outputs.count, part->outputs.at

static void load_library(void) {
    static void *library;
    if (!library) library = dlopen(library_path, RTLD_NOW);
    if (!library) fail(UNAVAILABLE, "cannot load the NNAPI library: %s", dlerror());
#define LOAD(need, result, name, ...)                                                  \
    *(void **)&nn.name = dlsym(library, "ANeuralNetworks" #name);                      \
    if (!nn.name && (need == REQUIRED || (need == FOR_DEVICES && nn._getDeviceCount))) \
        fail(UNAVAILABLE, "%s has no function ANeuralNetworks" #name, library_path);
    FUNCTIONS(LOAD)
    if (nn._getRuntimeFeatureLevel) level = nn._getRuntimeFeatureLevel();
    else if (nn.Execution_setLoopTimeout) level = 30;
    else if (nn.Execution_compute) level = 29;
    else level = nn.Model_relaxComputationFloat32toFloat16 ? 28 : 27;
}

/* Puts the device's description and the names of all, as HELLO's reply has them. */
static void choose_device(void) {
    uint32_t count = 0;
    CALL(_getDeviceCount, &count);
    const char **names = allocate(&request_pool, count, sizeof *names), *version = NULL;
    char text[1024] = "";
    for (uint32_t i = 0; i < count; i++) {
        void *candidate = NULL;
        CALL(_getDevice, i, &candidate);
        CALL(Device_getName, candidate, &names[i]);
        if (!names[i]) names[i] = "";
        if (device_name && !strcmp(names[i], device_name)) device = candidate;
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s%s", i ? ", " : "", names[i]);
    }
    /* Left to choose, Android would quietly run on the CPU whatever the device cannot. */
    if (!device_name) fail(UNAVAILABLE, "name a device with --device; the library has: %s", text);
    if (!device)
        fail(UNAVAILABLE, "no device is named \"%s\"; the library has: %s", device_name, text);
    int64_t device_level = level;
    if (nn.Device_getFeatureLevel) CALL(Device_getFeatureLevel, device, &device_level);
    if (device_level < level) level = device_level;
    if (nn.Device_getVersion) CALL(Device_getVersion, device, &version);
    snprintf(text, sizeof text, "%s%s%s", device_name, version ? " " : "", version ? version : "");
    put_text(text);
    put_word(count);
    for (uint32_t i = 0; i < count; i++) put_text(names[i]);
}

static void greet(Reader *reader) {
    static Block *pool;
    static Bytes hello;
    uint32_t version = take_word(reader);
    if (version != VERSION)
        fail(UNAVAILABLE, "the host speaks version %u of the driver protocol, and the driver %d; "
             "build the source that `nncts c-driver` prints", version, VERSION);
    if (started) {
        put(hello.at, hello.size);
        return;
    }
    load_library();
    char runtime[1024];
    snprintf(runtime, sizeof runtime, "%s, feature level %lld", library_path, (long long)level);
    put_word(VERSION);
    put_word(SUPERVISED | (nn._getDeviceCount ? ONE_DEVICE : 0));
    put_text(runtime);
    if (nn._getDeviceCount) {
        choose_device();
    } else {
        if (device_name) fail(UNAVAILABLE, "%s has no devices; leave out --device", library_path);
        put_text("");
        put_word(0);
    }
    hello = (Bytes){(uint32_t)reply_length, duplicate(&pool, reply, reply_length)};
    started = true;
}

/* ---- Preparing ---- */

static NnType nn_type(const Operand *operand, List shape) {
    return (NnType){(int32_t)operand->type, shape.count, shape.count ? shape.at : NULL,
                    operand->scale, operand->zero_point};
}

static void add_operand(void *handle, int32_t index, const Operand *operand) {
    NnType type = nn_type(operand, operand->shape);
    JUDGE(Model_addOperand, handle, &type);
    if (operand->type == PER_CHANNEL) {
        List scales = operand->channel_scales;
        NnChannelScales channels = {operand->channel_axis, scales.count, scales.at};
        NEED(Model_setOperandSymmPerChannelQuantParams);
        JUDGE(Model_setOperandSymmPerChannelQuantParams, handle, index, &channels);
    }
    Bytes data = operand->data;
    if (operand->role == CONSTANT || operand->role == OMITTED)
        JUDGE(Model_setOperandValue, handle, index, data.size ? data.at : NULL, data.size);
    if (operand->role == SUBGRAPH)
        JUDGE(Model_setOperandValueFromModel, handle, index,
              model.graphs[operand->subgraph + 1].handle);
}

static void add_operation(void *handle, const Operation *operation) {
    int32_t code = operation->code;
    if (code < 0) fail(UNSUPPORTED, "%s has no NNAPI code", operation->name);
    bool extended = code >= FIRST_EX_CODE && !*operation->extension;
    if (*operation->extension) {
        NEED(Model_getExtensionOperationType);
        int result =
            nn.Model_getExtensionOperationType(handle, operation->extension, (uint16_t)code, &code);
        if (result == BAD_DATA)
            fail(UNSUPPORTED, "the library lacks the extension %s", operation->extension);
        check(result, "Model_getExtensionOperationType", ERROR);
    }
    /* Without devices, a library has no other way to say that it lacks an operation. */
    uint32_t bad_data = device ? REJECTED : UNSUPPORTED;
    if (extended) {
        NEED(Model_addOperationEx);
        check(nn.Model_addOperationEx(handle, code, ENDS(operation)), "Model_addOperationEx",
              bad_data);
    } else {
        check(nn.Model_addOperation(handle, code, ENDS(operation)), "Model_addOperation", bad_data);
    }
}

static void build(Graph *graph, int depth) {
    if (graph->handle) return;
    if (depth > MAX_NESTING)
        fail(UNSUPPORTED, "NNAPI cannot express a subgraph that refers to itself");
    /* Built first and so freed last, since a model must not outlive those that it refers to. */
    for (uint32_t i = 0; i < graph->operand_count; i++) {
        if (graph->operands[i].role != SUBGRAPH) continue;
        NEED(Model_setOperandValueFromModel);
        build(&model.graphs[graph->operands[i].subgraph + 1], depth + 1);
    }
    CALL(Model_create, &graph->handle);
    graph->built_before = model.built_last;
    model.built_last = graph;
    for (uint32_t i = 0; i < graph->operand_count; i++)
        add_operand(graph->handle, (int32_t)i, &graph->operands[i]);
    for (uint32_t i = 0; i < graph->operation_count; i++)
        add_operation(graph->handle, &graph->operations[i]);
    JUDGE(Model_identifyInputsAndOutputs, graph->handle, ENDS(graph));
    if (model.relaxed && nn.Model_relaxComputationFloat32toFloat16)
        CALL(Model_relaxComputationFloat32toFloat16, graph->handle, true);
    JUDGE(Model_finish, graph->handle);
}

static void prepare(void) {
    Graph *graph = model.graphs;
    require(!model.built_last);
    build(graph, 0);
    if (device) {
        bool *supported = allocate(&request_pool, graph->operation_count, sizeof(bool));
        CALL(Model_getSupportedOperationsForDevices, graph->handle, &device, 1, supported);
        for (uint32_t i = 0; i < graph->operation_count; i++)
            if (!supported[i])
                fail(UNSUPPORTED, "the device does not support this %s", graph->operations[i].name);
        CALL(Compilation_createForDevices, graph->handle, &device, 1, &model.compilation);
    } else {
        CALL(Compilation_create, graph->handle, &model.compilation);
    }
    JUDGE(Compilation_finish, model.compilation);
    model.compiled = true;
    bool not_relaxed = model.relaxed && !nn.Model_relaxComputationFloat32toFloat16;
    put_word(not_relaxed);
    if (not_relaxed) put_text("not relaxed");
}

static void release(void) {
    if (model.compilation) nn.Compilation_free(model.compilation);
    for (Graph *graph = model.built_last; graph; graph = graph->built_before)
        nn.Model_free(graph->handle);
    memset(&model, 0, sizeof model);
    empty(&model_pool);
}

/* ---- Executing ---- */

typedef struct { const Operand *operand; List shape; Bytes given; void *buffer; } Input;

typedef struct {
    uint32_t type;
    List shape;
    bool has_reported_shape, may_grow;
    size_t capacity;
    uint8_t *buffer, fill;
} Output;

typedef struct { Input *inputs; Output *outputs; uint32_t output_count; uint64_t timeout; } Run;

static size_t output_size(const Output *output) { return size_of(output->type, output->shape); }

static Input *take_inputs(Reader *reader, const Graph *graph) {
    require(take_word(reader) == graph->inputs.count);
    Input *inputs = allocate(&request_pool, graph->inputs.count, sizeof(Input));
    for (uint32_t i = 0; i < graph->inputs.count; i++) {
        Input *input = &inputs[i];
        input->operand = &graph->operands[graph->inputs.at[i]];
        if (!take_word(reader)) continue;
        input->shape = take_list(reader);
        input->given = take_bytes(reader);
        require(input->shape.count <= MAX_RANK);
        require(input->given.size == size_of(input->operand->type, input->shape));
        if (input->given.size)
            input->buffer = duplicate(&request_pool, input->given.at, input->given.size);
    }
    return inputs;
}

static Output *plan_outputs(const Graph *graph) {
    Output *outputs = allocate(&request_pool, graph->outputs.count, sizeof(Output));
    for (uint32_t i = 0; i < graph->outputs.count; i++) {
        const Operand *operand = &graph->operands[graph->outputs.at[i]];
        Output *output = &outputs[i];
        output->type = operand->type;
        output->shape = operand->shape;
        output->has_reported_shape = type_of(operand->type).is_tensor &&
                                     nn.Execution_getOutputOperandRank &&
                                     nn.Execution_getOutputOperandDimensions;
        size_t size = output_size(output);
        if (!size && !output->has_reported_shape)
            fail(UNSUPPORTED, "the library cannot report the shape of an output");
        if (size > MAX_CAPACITY) fail(ERROR, "output %u is past the limit of 512 MiB", i);
        output->may_grow = output->has_reported_shape && (!size || !operand->shape.count);
        output->capacity = output->may_grow ? FIRST_CAPACITY : size;
    }
    return outputs;
}

static void set_input(int32_t position, const Input *input) {
    List declared = input->operand->shape;
    bool as_declared = !input->buffer || (input->shape.count == declared.count &&
                       !memcmp(input->shape.at, declared.at, 4 * declared.count));
    NnType type = nn_type(input->operand, input->shape);
    JUDGE(Execution_setInput, execution, position, as_declared ? NULL : &type, input->buffer,
          input->given.size);
}

static void set_output(int32_t position, Output *output) {
    output->fill = type_of(output->type).is_float ? 0xFF : model.second_run ? 0x5A : 0xA5;
    output->buffer = allocate(&request_pool, output->capacity + GUARD_BYTES, 1);
    memset(output->buffer, output->fill, output->capacity + GUARD_BYTES);
    CALL(Execution_setOutput, execution, position, NULL, output->buffer, output->capacity);
}

static bool holds_fill(const Output *output, size_t start, size_t size) {
    for (size_t i = start; i < start + size; i++)
        if (output->buffer[i] != output->fill) return false;
    return true;
}

static int start_and_wait(void) {
    if (nn.Execution_compute) return nn.Execution_compute(execution);
    void *event = NULL;
    int code = nn.Execution_startCompute(execution, &event);
    if (code) return code;
    code = nn.Event_wait(event);
    nn.Event_free(event);
    return code;
}

static List reported_shape(int32_t position) {
    uint32_t rank = 0;
    int code = nn.Execution_getOutputOperandRank(execution, position, &rank);
    if (code != INSUFFICIENT_SIZE) check(code, "Execution_getOutputOperandRank", ERROR);
    if (rank > MAX_RANK) fail(ERROR, "output %d is said to have rank %u", position, rank);
    uint32_t *dimensions = allocate(&request_pool, rank, sizeof *dimensions);
    code = rank ? nn.Execution_getOutputOperandDimensions(execution, position, dimensions) : 0;
    if (code != INSUFFICIENT_SIZE) check(code, "Execution_getOutputOperandDimensions", ERROR);
    return (List){rank, dimensions};
}

static void end_execution(void) {
    if (execution) nn.Execution_free(execution);
    execution = NULL;
}

/* False if an output's buffer was too small. */
static bool attempt(const Run *run) {
    CALL(Execution_create, model.compilation, &execution);
    for (uint32_t i = 0; i < model.graphs->inputs.count; i++)
        set_input((int32_t)i, &run->inputs[i]);
    for (uint32_t i = 0; i < run->output_count; i++) set_output((int32_t)i, &run->outputs[i]);
    if (nn.Execution_setLoopTimeout) CALL(Execution_setLoopTimeout, execution, run->timeout);
    int code = start_and_wait();
    for (uint32_t i = 0; i < run->output_count; i++)
        if (!holds_fill(&run->outputs[i], run->outputs[i].capacity, GUARD_BYTES))
            fail(ERROR, "the driver wrote past the end of output %u", i);
    bool timed_out = code == MISSED_DEADLINE || code == MISSED_DEADLINE + 1;
    if (timed_out && model.loops && !model.second_run)
        fail(LOOP_TIMEOUT, "ANeuralNetworksExecution_compute returned %s", result_name(code));
    if (code != INSUFFICIENT_SIZE) check(code, "Execution_compute", REJECTED);
    for (uint32_t i = 0; i < run->output_count; i++)
        if (run->outputs[i].has_reported_shape) run->outputs[i].shape = reported_shape((int32_t)i);
    end_execution();
    return !code;
}

static void grow(const Run *run) {
    bool may_grow = false, sizes_known = false;
    for (Output *output = run->outputs; output < run->outputs + run->output_count; output++) {
        may_grow |= output->may_grow;
        sizes_known |= output->may_grow && output_size(output) > output->capacity;
    }
    for (Output *output = run->outputs; output < run->outputs + run->output_count; output++) {
        if (!output->may_grow) continue;
        /* A driver may stop at the first buffer that is too small, or not know the size. */
        size_t needed = sizes_known ? output_size(output) : 4 * output->capacity;
        if (needed > output->capacity) output->capacity = needed;
        may_grow &= output->capacity <= MAX_CAPACITY;
    }
    if (!may_grow) check(INSUFFICIENT_SIZE, "Execution_compute", ERROR);
}

static void compute(const Run *run, bool second) {
    model.second_run = second;
    while (!attempt(run)) grow(run);
    for (uint32_t i = 0; i < run->output_count; i++)
        if (output_size(&run->outputs[i]) > run->outputs[i].capacity)
            fail(ERROR, "output %u is said to have a shape that does not fit its %zu bytes", i,
                 run->outputs[i].capacity);
}

/* Whether some integer holds the fill in both runs. A float's fill is NaN, which fails anyway. */
static bool left_filled(const Output *first, const Output *second) {
    Type type = type_of(first->type);
    size_t size = output_size(first);
    if (type.is_float) return false;
    if (size != output_size(second)) return true;
    for (size_t at = 0; at < size; at += type.size)
        if (holds_fill(first, at, type.size) && holds_fill(second, at, type.size)) return true;
    return false;
}

static void put_tensor(List shape, const void *data, size_t size) {
    put_word(1);
    put_word(shape.count);
    put(shape.at, 4 * (size_t)shape.count);
    put_bytes(data, size);
}

static void execute(Reader *reader) {
    const Graph *graph = model.graphs;
    require(model.compiled);
    Run run = {.output_count = graph->outputs.count};
    memcpy(&run.timeout, take(reader, 8), 8);
    run.inputs = take_inputs(reader, graph);
    run.outputs = plan_outputs(graph);
    compute(&run, false);
    Output *results = duplicate(&request_pool, run.outputs, run.output_count * sizeof(Output));

    /* The fill is also a valid integer, so only a run with another one can tell. */
    bool suspect = false;
    for (uint32_t i = 0; i < run.output_count; i++)
        suspect |= left_filled(&results[i], &results[i]);
    if (suspect) compute(&run, true);
    put_word(run.output_count);
    for (uint32_t i = 0; i < run.output_count; i++) {
        if (left_filled(&results[i], &run.outputs[i]))
            fail(ERROR, "the driver left part of output %u unwritten", i);
        put_tensor(results[i].shape, results[i].buffer, output_size(&results[i]));
    }
    put_word(graph->inputs.count);
    for (const Input *input = run.inputs; input < run.inputs + graph->inputs.count; input++) {
        if (input->buffer && memcmp(input->buffer, input->given.at, input->given.size))
            put_tensor(input->shape, input->buffer, input->given.size);
        else
            put_word(0);
    }
}

/* ---- Serving ---- */

static void dispatch(uint32_t kind, Reader *reader) {
    if (kind == HELLO) {
        greet(reader);
        return;
    }
    require(started);
    uint32_t number = take_word(reader);
    if (kind == CONVERT) {
        release();
        model.number = number;
        take_model(*reader);
        return;
    }
    require(model.present && number == model.number && kind >= PREPARE && kind <= RELEASE);
    if (kind == PREPARE) prepare();
    if (kind == EXECUTE) execute(reader);
    if (kind == RELEASE) release();
}

static void answer(const Header *header) {
    if (setjmp(on_failure)) {
        end_execution();
        reply_length = 0;
        put_word(failure_reason);
        put_text(failure_message);
        send_reply(FAILED, header->sequence);
        return;
    }
    uint8_t *payload = allocate(&request_pool, header->length, 1);
    bool intact = fread(payload, 1, header->length, requests) == header->length &&
                  crc32_of(payload, header->length) == header->payload_crc;
    if (!intact || header->kind >= 128) return;
    dispatch(header->kind, &(Reader){payload, header->length});
    send_reply(DONE, header->sequence);
}

static void serve(void) {
    Header header;
    while (read_header(&header)) {
        answer(&header);
        empty(&request_pool);
    }
    release();
}

/* ---- Supervising: through ssh or adb, the host can neither see a signal nor send one. ---- */

enum { WATCH_MILLISECONDS = 25, CLOSING_MILLISECONDS = 1000 };
static pid_t child;
static volatile sig_atomic_t told_to_end;

static void end_soon(int signal_number) { told_to_end = signal_number; }

static bool hung_up(int milliseconds) {
    struct pollfd stream = {fileno(requests), POLLRDHUP, 0};
    return poll(&stream, 1, milliseconds) > 0;
}

static void say_last_words(int status) {
    static const char *const names[] = {
        [SIGILL] = "SIGILL", [SIGTRAP] = "SIGTRAP", [SIGABRT] = "SIGABRT", [SIGBUS] = "SIGBUS",
        [SIGFPE] = "SIGFPE", [SIGKILL] = "SIGKILL", [SIGSEGV] = "SIGSEGV", [SIGTERM] = "SIGTERM"};
    char words[64];
    size_t number = (size_t)WTERMSIG(status);
    if (WIFEXITED(status))
        snprintf(words, sizeof words, "exited with code %d", WEXITSTATUS(status));
    else if (number < sizeof names / sizeof *names && names[number])
        snprintf(words, sizeof words, "killed by %s", names[number]);
    else
        snprintf(words, sizeof words, "killed by signal %zu", number);
    put_text(words);
    send_reply(DIED, 0);
}

static int supervise(void) {
    static const int endings[] = {SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) signal(endings[i], end_soon);
    int status = 0, waited = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        if (told_to_end || waited >= CLOSING_MILLISECONDS) kill(-child, SIGKILL);
        if (!hung_up(WATCH_MILLISECONDS)) continue;
        poll(NULL, 0, WATCH_MILLISECONDS);
        waited += WATCH_MILLISECONDS;
    }
    kill(-child, SIGKILL); /* And whatever it has started. */
    if (!told_to_end && (status || !hung_up(0))) say_last_words(status);
    return status != 0;
}

/* Afterwards a library reads nothing from stdin, and what it prints goes to stderr. */
static bool take_standard_streams(void) {
    requests = fdopen(fcntl(0, F_DUPFD_CLOEXEC, 3), "rb");
    replies = fdopen(fcntl(1, F_DUPFD_CLOEXEC, 3), "wb");
    setvbuf(stdout, NULL, _IONBF, 0);
    return requests && replies && dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), 0) == 0 &&
           dup2(2, 1) == 1;
}

int main(int count, char **arguments) {
    bool understood = !isatty(0) && count % 2 == 1;
    for (int i = 1; i + 1 < count; i += 2) {
        if (!strcmp(arguments[i], "--library")) library_path = arguments[i + 1];
        else if (!strcmp(arguments[i], "--device")) device_name = arguments[i + 1];
        else understood = false;
    }
    if (!understood) {
        fprintf(stderr, "usage: %s [--library PATH] [--device NAME]\n"
                "nncts starts it, as the command of its exec backend, with no terminal between.\n",
                arguments[0]);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    /* Out of the host's process group, to outlive its end and clear up after the driver. */
    setpgid(0, 0);
    if (!take_standard_streams() || (child = fork()) < 0) {
        perror(arguments[0]);
        return 2;
    }
    setpgid(child, child);
    if (child) return supervise();
    serve();
    return 0;
}
