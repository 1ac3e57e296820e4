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
#include <errno.h>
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
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "fields and tensors are used in place, which takes a little-endian machine"
#endif

enum { VERSION = 1, ONE_DEVICE = 1, SUPERVISED = 2, MAX_PAYLOAD = 1 << 30, MAX_RANK = 32 };
enum { HELLO = 1, CONVERT, PREPARE, EXECUTE, RELEASE, DONE = 129, FAILED, DIED };
enum { UNSUPPORTED = 1, REJECTED, LOOP_TIMEOUT, ERROR, CRASH, RIG_FAULT, UNAVAILABLE };
enum { INPUT, OUTPUT, CONSTANT, INTERNAL, OMITTED, SUBGRAPH };
enum { BAD_DATA = 4, OP_FAILED, INSUFFICIENT_SIZE = 8, MISSED_DEADLINE = 10, DEAD_OBJECT = 14 };
enum { INT32 = 1, TENSOR_FLOAT32 = 3, TENSOR_INT32, QUANT8, TENSOR_FLOAT16 = 8, PER_CHANNEL = 11 };
enum { QUANT8_SIGNED = 14, OEM_BYTE = 10001 };
enum { ADD, CONV_2D = 3, MAX_POOL_2D = 17, RELU = 19, NEG = 67, IF = 96, WHILE };
enum { FIRST_EX_CODE = 50000, INPUT_GUARD = 0xA5 };
enum { GUARD_BYTES = 64, FIRST_CAPACITY = 1 << 12, MAX_CAPACITY = 1 << 29, MAX_NESTING = 64 };
#define BEYOND_STANDARD UINT32_MAX /* In place of a model's feature level. */
#define DEFAULT_LIBRARY "libneuralnetworks.so"

/* ---- Failure and memory ---- */

static jmp_buf *on_failure;
static struct Failure {
    uint32_t reason;
    int refusal; /* For REJECTED, the library's code. */
    char message[2048];
} failure;

/* Ends the request that is being answered. */
__attribute__((noreturn, format(printf, 2, 3))) static void fail(uint32_t reason,
                                                                 const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure.message, sizeof failure.message, format, arguments);
    va_end(arguments);
    failure.reason = reason;
    longjmp(*on_failure, 1);
}

/* False if the action failed, and `failure` then says how. */
static bool succeeds(void (*action)(const void *), const void *argument) {
    jmp_buf here, *outer = on_failure;
    on_failure = &here;
    if (setjmp(here)) {
        on_failure = outer;
        return false;
    }
    action(argument);
    on_failure = outer;
    return true;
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
        size_t capacity = reply_length + size + sizeof failure.message * 2;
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

static bool is_ones(const Operation *operation) {
    return operation->code >= FIRST_EX_CODE && !*operation->extension;
}

typedef struct Graph {
    uint32_t operand_count, operation_count;
    Operand *operands;
    Operation *operations;
    List inputs, outputs;
    void *handle;
    struct Graph *built_before;
} Graph;

static struct Model {
    bool present, relaxed, loops, has_ones_operation;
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
        model.has_ones_operation |= is_ones(operation);
    }
    graph->inputs = take_indices(reader, operands);
    graph->outputs = take_indices(reader, operands);
}

static void take_model(Reader request) {
    /* A copy, as the library may read the constants for as long as the model lives. */
    Reader reader = {duplicate(&model_pool, request.at, request.left), request.left};
    model.relaxed = take_word(&reader);
    model.level = take_word(&reader);
    if (model.level == BEYOND_STANDARD)
        fail(UNSUPPORTED, "the model goes beyond the NNAPI standard");
    model.graph_count = take_count(&reader, 16);
    require(model.graph_count > 0);
    model.graphs = allocate(&model_pool, model.graph_count, sizeof(Graph));
    for (uint32_t i = 0; i < model.graph_count; i++) take_graph(&reader, &model.graphs[i]);
}

static bool any_unsized(const Graph *graph, List inputs, List outputs) {
    for (uint32_t i = 0; i < inputs.count + outputs.count; i++) {
        uint32_t index = i < inputs.count ? inputs.at[i] : outputs.at[i - inputs.count];
        const Operand *operand = &graph->operands[index];
        bool unsized = !operand->shape.count || !size_of(operand->type, operand->shape);
        if (unsized && type_of(operand->type).is_tensor) return true;
    }
    return false;
}

static bool has_unsized_control_flow(void) {
    for (const Graph *graph = model.graphs; graph < model.graphs + model.graph_count; graph++) {
        if (graph != model.graphs && any_unsized(graph, graph->inputs, graph->outputs)) return true;
        for (uint32_t i = 0; i < graph->operation_count; i++) {
            const Operation *step = &graph->operations[i];
            bool control_flow = (step->code == IF || step->code == WHILE) && !*step->extension;
            if (control_flow && any_unsized(graph, step->inputs, step->outputs)) return true;
        }
    }
    return false;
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
#define PLACE const NnType *, void *, size_t, size_t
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
    X(OPTIONAL, int, Device_getExtensionSupport, void *, const char *, bool *)                     \
    X(OPTIONAL, int, Device_wait, void *)                                                          \
    X(OPTIONAL, int, Memory_createFromFd, size_t, int, int, size_t, void **)                       \
    X(OPTIONAL, void, Memory_free, void *)                                                         \
    X(OPTIONAL, int, Execution_setInputFromMemory, void *, int32_t, PLACE)                         \
    X(OPTIONAL, int, Execution_setOutputFromMemory, void *, int32_t, PLACE)                        \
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

static const char *library_path = DEFAULT_LIBRARY, *device_name;
static int (*android_shared_memory)(const char *, size_t); /* NULL anywhere but on Android. */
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

/* Which codes from a function are a verdict on the model, and not only on our call. */
typedef enum { NO_JUDGE, LIBRARY_JUDGES, DRIVER_JUDGES } Judge;

static void check(int code, const char *function, Judge judge) {
    if (!code) return;
    char call[128];
    snprintf(call, sizeof call, "ANeuralNetworks%s returned %s", function, result_name(code));
    if (!started) fail(UNAVAILABLE, "cannot list the devices: %s", call);
    if (code == DEAD_OBJECT) fail(CRASH, "the driver died: %s", call);
    if (model.second_run) fail(ERROR, "on a second run, %s", call);
    bool too_new = model.level > level;
    if (code == BAD_DATA && too_new)
        fail(UNSUPPORTED, "the model is newer than feature level %lld: %s", (long long)level, call);
    /* Android reports a driver's failed checks as OP_FAILED. */
    bool refused = code == BAD_DATA ? judge != NO_JUDGE
                                    : code == OP_FAILED && judge == DRIVER_JUDGES && !too_new;
    failure.refusal = code;
    fail(refused ? REJECTED : ERROR, "%s", call);
}

#define CALL(name, ...) check(nn.name(__VA_ARGS__), #name, NO_JUDGE)
#define JUDGE(name, ...) check(nn.name(__VA_ARGS__), #name, LIBRARY_JUDGES)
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
    void *android = dlopen("libandroid.so", RTLD_NOW);
    if (android) *(void **)&android_shared_memory = dlsym(android, "ASharedMemory_create");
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

static void find_supported_probe(void);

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
        if (android_shared_memory && !strcmp(library_path, DEFAULT_LIBRARY))
            fail(UNAVAILABLE, "before Android 10, the runtime picks a device itself and falls back "
                 "to the CPU; to test it all the same, give its full path with --library");
        put_text("");
        put_word(0);
    }
    hello = (Bytes){(uint32_t)reply_length, duplicate(&pool, reply, reply_length)};
    started = true;
    if (device) find_supported_probe();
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
    bool extended = is_ones(operation);
    if (*operation->extension) {
        NEED(Model_getExtensionOperationType);
        int result =
            nn.Model_getExtensionOperationType(handle, operation->extension, (uint16_t)code, &code);
        if (result == BAD_DATA)
            fail(UNSUPPORTED, "the library lacks the extension %s", operation->extension);
        check(result, "Model_getExtensionOperationType", NO_JUDGE);
    }
    int result =
        (extended ? nn.Model_addOperationEx : nn.Model_addOperation)(handle, code, ENDS(operation));
    const char *function = extended ? "Model_addOperationEx" : "Model_addOperation";
    /* Android checks nothing else about an extension's operation here. */
    if (result == BAD_DATA && *operation->extension)
        fail(UNSUPPORTED, "this program may not use extensions: ANeuralNetworks%s returned BAD_DATA",
             function);
    /* Without devices, a library has no other way to say that it lacks an operation. */
    if (result == BAD_DATA && !device)
        fail(UNSUPPORTED, "the library does not take this %s: ANeuralNetworks%s returned BAD_DATA",
             operation->name, function);
    check(result, function, LIBRARY_JUDGES);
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

static void convert(Reader request) {
    take_model(request);
    /* The reference device is Android's own CPU code, which runs inside the runtime. */
    if (device && strcmp(device_name, "nnapi-reference") && has_unsized_control_flow())
        fail(UNSUPPORTED, "Android gives no driver an IF or WHILE of unknown size");
    model.present = true;
}

static void require_extensions(void) {
    for (const Graph *graph = model.graphs; graph < model.graphs + model.graph_count; graph++)
        for (uint32_t i = 0; i < graph->operation_count; i++) {
            const char *extension = graph->operations[i].extension;
            bool present = true;
            if (*extension) CALL(Device_getExtensionSupport, device, extension, &present);
            if (!present) fail(UNSUPPORTED, "the device lacks the extension %s", extension);
        }
}

/* For each operation of the main graph. */
static bool *ask_support(void) {
    bool *supported = allocate(&request_pool, model.graphs->operation_count, sizeof(bool));
    CALL(Model_getSupportedOperationsForDevices, model.graphs->handle, &device, 1, supported);
    return supported;
}

static void require_alive(const char *after);

static void require_support(void) {
    const Graph *graph = model.graphs;
    const bool *supported = ask_support();
    if (!memchr(supported, true, graph->operation_count))
        require_alive("it was asked what it supports");
    for (uint32_t i = 0; i < graph->operation_count; i++)
        if (!supported[i])
            fail(UNSUPPORTED, "the device does not support this %s", graph->operations[i].name);
}

static void compile(void) {
    void *handle = model.graphs->handle;
    if (device) CALL(Compilation_createForDevices, handle, &device, 1, &model.compilation);
    else CALL(Compilation_create, handle, &model.compilation);
    check(nn.Compilation_finish(model.compilation), "Compilation_finish", DRIVER_JUDGES);
    model.compiled = true;
}

static void prepare(void) {
    require(!model.built_last);
    if (device && nn.Device_getExtensionSupport) require_extensions();
    /* Asked first, or a library that is not ONE's might refuse an operand of ONE's instead. */
    if (model.has_ones_operation) NEED(Model_addOperationEx);
    build(model.graphs, 0);
    if (device) require_support();
    compile();
    bool not_relaxed = model.relaxed && !nn.Model_relaxComputationFloat32toFloat16;
    put_word(not_relaxed);
    if (not_relaxed) put_text("not relaxed");
}

static void free_handles(void) {
    if (model.compilation) nn.Compilation_free(model.compilation);
    for (Graph *graph = model.built_last; graph; graph = graph->built_before)
        nn.Model_free(graph->handle);
}

static void release(void) {
    free_handles();
    memset(&model, 0, sizeof model);
    empty(&model_pool);
}

/* ---- The memory of inputs and outputs. Android copies plain buffers, so what a driver leaves
 * unwritten, overruns or changes shows only in shared memory. ---- */

typedef struct { uint8_t *at; size_t size, used; int file; void *handle; } Memory;
typedef struct { uint8_t *at, fill; size_t size; } Buffer;
static Memory input_memory, output_memory;

/* Of a buffer with its guards, which also keep it aligned. */
static size_t span(size_t size) { return GUARD_BYTES + size + -size % GUARD_BYTES + GUARD_BYTES; }

/* Off Android, a library without devices computes in place, and may share only in name. */
static bool shares_memory(void) {
    return nn.Memory_createFromFd && nn.Memory_free && nn.Execution_setInputFromMemory &&
           nn.Execution_setOutputFromMemory && (device || android_shared_memory);
}

/* The runtime takes any file that can be mapped; on Android, this is the kind that it makes. */
static int new_file(size_t size) {
    if (android_shared_memory) return android_shared_memory("nncts", size);
    int file = (int)syscall(SYS_memfd_create, "nncts", 1 /* MFD_CLOEXEC */);
    if (file < 0 || !ftruncate(file, (off_t)size)) return file;
    close(file);
    return -1;
}

static void open_memory(Memory *memory, uint64_t size) {
    if (size > MAX_PAYLOAD) fail(ERROR, "the inputs or the outputs are past the limit of 1 GiB");
    if (!size) return;
    memory->size = (size_t)size;
    if (!shares_memory()) {
        memory->at = allocate(&request_pool, memory->size, 1);
        return;
    }
    /* Writable even for inputs, so that a write is seen and does not kill the driver. */
    int access = PROT_READ | PROT_WRITE, file = memory->file = new_file(memory->size);
    void *at = file < 0 ? MAP_FAILED : mmap(NULL, memory->size, access, MAP_SHARED, file, 0);
    if (at == MAP_FAILED)
        fail(ERROR, "cannot make %zu bytes of shared memory: %s", memory->size, strerror(errno));
    memory->at = at;
    CALL(Memory_createFromFd, memory->size, access, file, 0, &memory->handle);
}

static void close_memory(Memory *memory) {
    if (memory->handle) nn.Memory_free(memory->handle);
    if (memory->file > 0) { /* Descriptor 0 is always taken, so it stands for none. */
        if (memory->at) munmap(memory->at, memory->size);
        close(memory->file);
    }
    *memory = (Memory){0};
}

static Buffer next_buffer(Memory *memory, size_t size, uint8_t fill) {
    uint8_t *start = memset(memory->at + memory->used, fill, span(size));
    memory->used += span(size);
    return (Buffer){start + GUARD_BYTES, fill, size};
}

static bool holds(const uint8_t *bytes, size_t size, uint8_t fill) {
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != fill) return false;
    return true;
}

static void check_guards(Buffer buffer, const char *kind, uint32_t position) {
    if (!holds(buffer.at + buffer.size, span(buffer.size) - GUARD_BYTES - buffer.size, buffer.fill))
        fail(ERROR, "the driver wrote past the end of %s %u", kind, position);
    if (!holds(buffer.at - GUARD_BYTES, GUARD_BYTES, buffer.fill))
        fail(ERROR, "the driver wrote before the start of %s %u", kind, position);
}

/* ---- Executing ---- */

typedef struct {
    const Operand *operand;
    List shape;
    Bytes given;
    Buffer buffer;
    const void *changed; /* What the driver made of it, if it wrote to it. */
} Input;

typedef struct {
    uint32_t type;
    List shape;
    bool has_reported_shape, may_grow;
    size_t capacity;
    Buffer buffer;
} Output;

typedef struct {
    Input *inputs;
    Output *outputs;
    uint32_t input_count, output_count;
    uint64_t timeout;
} Run;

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

static void set_input(int32_t position, Input *input) {
    size_t size = input->given.size;
    input->buffer = next_buffer(&input_memory, size, INPUT_GUARD);
    if (!size) {
        JUDGE(Execution_setInput, execution, position, NULL, NULL, 0);
        return;
    }
    uint8_t *at = memcpy(input->buffer.at, input->given.at, size);
    List declared = input->operand->shape;
    bool as_declared = input->shape.count == declared.count &&
                       !memcmp(input->shape.at, declared.at, 4 * declared.count);
    NnType actual = nn_type(input->operand, input->shape), *type = as_declared ? NULL : &actual;
    if (shares_memory())
        JUDGE(Execution_setInputFromMemory, execution, position, type, input_memory.handle,
              (size_t)(at - input_memory.at), size);
    else
        JUDGE(Execution_setInput, execution, position, type, at, size);
}

static void set_output(int32_t position, Output *output) {
    uint8_t fill = type_of(output->type).is_float ? 0xFF : model.second_run ? 0x5A : 0xA5;
    output->buffer = next_buffer(&output_memory, output->capacity, fill);
    if (shares_memory())
        CALL(Execution_setOutputFromMemory, execution, position, NULL, output_memory.handle,
             (size_t)(output->buffer.at - output_memory.at), output->capacity);
    else
        CALL(Execution_setOutput, execution, position, NULL, output->buffer.at, output->capacity);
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
    if (code != INSUFFICIENT_SIZE) check(code, "Execution_getOutputOperandRank", NO_JUDGE);
    if (rank > MAX_RANK) fail(ERROR, "output %d is said to have rank %u", position, rank);
    uint32_t *dimensions = allocate(&request_pool, rank, sizeof *dimensions);
    code = rank ? nn.Execution_getOutputOperandDimensions(execution, position, dimensions) : 0;
    if (code != INSUFFICIENT_SIZE) check(code, "Execution_getOutputOperandDimensions", NO_JUDGE);
    return (List){rank, dimensions};
}

static void end_execution(void) {
    if (execution) nn.Execution_free(execution);
    execution = NULL;
    close_memory(&output_memory);
    close_memory(&input_memory);
}

static void begin_execution(const Run *run) {
    uint64_t input_bytes = 0, output_bytes = 0;
    for (uint32_t i = 0; i < run->input_count; i++) input_bytes += span(run->inputs[i].given.size);
    for (uint32_t i = 0; i < run->output_count; i++) output_bytes += span(run->outputs[i].capacity);
    open_memory(&input_memory, input_bytes);
    open_memory(&output_memory, output_bytes);
    CALL(Execution_create, model.compilation, &execution);
    for (uint32_t i = 0; i < run->input_count; i++) set_input((int32_t)i, &run->inputs[i]);
    for (uint32_t i = 0; i < run->output_count; i++) set_output((int32_t)i, &run->outputs[i]);
    if (nn.Execution_setLoopTimeout) CALL(Execution_setLoopTimeout, execution, run->timeout);
}

/* False if an output's buffer was too small. */
static bool attempt(const Run *run) {
    begin_execution(run);
    int code = start_and_wait();
    for (uint32_t i = 0; i < run->output_count; i++)
        check_guards(run->outputs[i].buffer, "output", i);
    for (uint32_t i = 0; i < run->input_count; i++) {
        Input *input = &run->inputs[i];
        check_guards(input->buffer, "input", i);
        if (input->given.size && memcmp(input->buffer.at, input->given.at, input->given.size))
            input->changed = duplicate(&request_pool, input->buffer.at, input->given.size);
    }
    bool timed_out = code == MISSED_DEADLINE || code == MISSED_DEADLINE + 1;
    if (timed_out && model.loops && !model.second_run)
        fail(LOOP_TIMEOUT, "ANeuralNetworksExecution_compute returned %s", result_name(code));
    if (code != INSUFFICIENT_SIZE) check(code, "Execution_compute", DRIVER_JUDGES);
    for (uint32_t i = 0; i < run->output_count; i++) {
        Output *output = &run->outputs[i];
        if (output->has_reported_shape) output->shape = reported_shape((int32_t)i);
        /* A copy, since the memory ends with the execution. */
        if (!code) output->buffer.at = duplicate(&request_pool, output->buffer.at, output->capacity);
    }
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
    if (!may_grow) check(INSUFFICIENT_SIZE, "Execution_compute", NO_JUDGE);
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
        if (holds(first->buffer.at + at, type.size, first->buffer.fill) &&
            holds(second->buffer.at + at, type.size, second->buffer.fill))
            return true;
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
    Run run = {.input_count = graph->inputs.count, .output_count = graph->outputs.count};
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
        put_tensor(results[i].shape, results[i].buffer.at, output_size(&results[i]));
    }
    put_word(run.input_count);
    for (const Input *input = run.inputs; input < run.inputs + run.input_count; input++) {
        if (input->changed) put_tensor(input->shape, input->changed, input->given.size);
        else put_word(0);
    }
}

/* ---- Probes: tiny valid models that show whether the device still works. Each turns zeros into
 * a zero. There are several, since no operation or type is one that every device has. ---- */

/* A letter for each operand: an Input, constant Weights, a Bias, the integer 0 or 1, the Output. */
static const struct { int32_t code; const char *letters; } PROBE_OPERATIONS[] = {
    {ADD, "II0O"}, {CONV_2D, "IWB1110O"}, {MAX_POOL_2D, "I111110O"}, {RELU, "IO"}, {NEG, "IO"}};
static const uint32_t PROBE_TYPES[] = {TENSOR_FLOAT32, QUANT8, TENSOR_FLOAT16, QUANT8_SIGNED};
enum { PROBES_OF_A_TYPE = 5, PROBES = 4 * PROBES_OF_A_TYPE, NO_PROBE = -1, PROBE_OPERANDS = 8 };
static const uint32_t ZERO, ONES[] = {1, 1, 1, 1}, COUNTING[] = {0, 1, 2, 3, 4, 5, 6, 7};
static int supported_probe = NO_PROBE, working_probe = NO_PROBE;

static Operand probe_operand(char letter, uint32_t type) {
    if (letter == '0' || letter == '1')
        return (Operand){.type = INT32, .role = CONSTANT, .data = {4, letter == '1' ? ONES : &ZERO}};
    bool quantized = !type_of(type).is_float;
    Operand operand = {.type = type, .scale = quantized ? 0.5f : 0, .shape = {4, ONES}};
    operand.role = letter == 'I' ? INPUT : letter == 'O' ? OUTPUT : CONSTANT;
    if (letter == 'B') {
        if (quantized) operand.type = TENSOR_INT32;
        operand.scale *= operand.scale;
        operand.shape.count = 1;
    }
    if (operand.role == CONSTANT) operand.data = (Bytes){type_of(operand.type).size, &ZERO};
    return operand;
}

static void claim_probe(const void *unused) {
    (void)unused;
    build(model.graphs, 0);
    if (device && !*ask_support()) fail(UNSUPPORTED, "the device declines the probe");
}

static void run_probe(const void *unused) {
    const Graph *graph = model.graphs;
    claim_probe(unused);
    compile();
    Type type = type_of(graph->operands->type);
    Input input = {.operand = graph->operands, .shape = {4, ONES}, .given = {type.size, &ZERO}};
    Input inputs[] = {input, input};
    Run run = {inputs, plan_outputs(graph), graph->inputs.count, 1, 1000000000};
    compute(&run, false);
    uint8_t *result = run.outputs->buffer.at;
    if (type.is_float) result[type.size - 1] &= 0x7F; /* Its sign. */
    if (output_size(run.outputs) != type.size || !holds(result, type.size, 0))
        fail(ERROR, "the probe's result is wrong");
}

/* Does the action with the probe in place of the model. Only a death is a failure of the request. */
static bool passes(void (*action)(const void *), int probe) {
    uint32_t type = PROBE_TYPES[probe / PROBES_OF_A_TYPE];
    int32_t code = PROBE_OPERATIONS[probe % PROBES_OF_A_TYPE].code;
    const char *letters = PROBE_OPERATIONS[probe % PROBES_OF_A_TYPE].letters;
    if (code == NEG && !type_of(type).is_float) return false;
    uint32_t last = (uint32_t)strlen(letters) - 1;
    Operand operands[PROBE_OPERANDS];
    for (uint32_t i = 0; i <= last; i++) operands[i] = probe_operand(letters[i], type);
    Operation operation = {code, "probe", "", {last, COUNTING}, {1, COUNTING + last}};
    List inputs = {(uint32_t)strspn(letters, "I"), COUNTING};
    Graph graph = {last + 1, 1, operands, &operation, inputs, operation.outputs, NULL, NULL};

    struct Model held = model;
    model = (struct Model){.graph_count = 1, .graphs = &graph};
    bool passed = succeeds(action, NULL);
    end_execution();
    free_handles();
    model = held;
    if (!passed && failure.reason == CRASH) longjmp(*on_failure, 1);
    return passed;
}

static void consider_probe(const void *probe) {
    if (nn.Device_wait) CALL(Device_wait, device);
    if (passes(claim_probe, *(const int *)probe)) supported_probe = *(const int *)probe;
}

/* Asked now, because later on a dead driver looks like one that supports none of them. */
static void find_supported_probe(void) {
    for (int probe = 0; probe < PROBES && supported_probe == NO_PROBE; probe++)
        succeeds(consider_probe, &probe); /* The first case will meet the same fault. */
}

/* Android answers for a dead driver: it supports nothing, and no error is reported. */
static void require_alive(const char *after) {
    if (!device) return;
    /* Waiting comes second, since it lets Android restart the driver. */
    if (supported_probe != NO_PROBE && !passes(claim_probe, supported_probe))
        fail(CRASH, "the driver died: after %s, it no longer supports a model that it did", after);
    if (nn.Device_wait) CALL(Device_wait, device);
}

static bool runs_a_probe(void) {
    if (working_probe != NO_PROBE) return passes(run_probe, working_probe);
    for (int probe = 0; probe < PROBES && working_probe == NO_PROBE; probe++)
        if (passes(run_probe, probe)) working_probe = probe;
    return working_probe != NO_PROBE;
}

/* Fails unless the refusal came from a driver that still works. */
static void confirm_rejection(const void *argument) {
    const struct Failure *rejection = argument;
    require_alive(rejection->message); /* Compiling for a dead driver gives BAD_DATA too. */
    if (rejection->refusal == OP_FAILED && !runs_a_probe())
        fail(ERROR, "%s, and the device then ran no valid model", rejection->message);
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
        convert(*reader);
        return;
    }
    require(model.present && number == model.number && kind >= PREPARE && kind <= RELEASE);
    if (kind == PREPARE) prepare();
    if (kind == EXECUTE) execute(reader);
    if (kind == RELEASE) release();
}

static void reply_to(const void *argument) {
    const Header *header = argument;
    uint8_t *payload = allocate(&request_pool, header->length, 1);
    bool intact = fread(payload, 1, header->length, requests) == header->length &&
                  crc32_of(payload, header->length) == header->payload_crc;
    if (!intact || header->kind >= 128) return;
    dispatch(header->kind, &(Reader){payload, header->length});
    send_reply(DONE, header->sequence);
}

static void answer(const Header *header) {
    if (succeeds(reply_to, header)) return;
    end_execution();
    struct Failure first = failure;
    if (first.reason == REJECTED && succeeds(confirm_rejection, &first)) failure = first;
    reply_length = 0;
    put_word(failure.reason);
    put_text(failure.message);
    send_reply(FAILED, header->sequence);
}

/* Shared with the supervisor: the requests have ended, and the library is shutting down. */
static volatile bool *closing;

static void serve(void) {
    Header header;
    while (read_header(&header)) {
        answer(&header);
        empty(&request_pool);
    }
    *closing = true;
    release();
}

/* ---- Supervising: through ssh or adb, the host can neither see a signal nor send one. ---- */

enum { WATCH_MILLISECONDS = 25, BUSY_MILLISECONDS = 1000, CLOSING_MILLISECONDS = 100000 };
static pid_t child;
static volatile sig_atomic_t told_to_end;

static void end_soon(int signal_number) { told_to_end = signal_number; }

static bool hung_up(int milliseconds) {
    struct pollfd stream = {fileno(requests), POLLRDHUP, 0};
    return poll(&stream, 1, milliseconds) > 0;
}

/* How long the child may go on after a hang-up. A slow shutdown is no fault if the host waits. */
static int grace(void) {
    struct pollfd stream = {fileno(replies), 0, 0};
    return *closing && poll(&stream, 1, 0) == 0 ? CLOSING_MILLISECONDS : BUSY_MILLISECONDS;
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
        if (told_to_end || waited >= grace()) kill(-child, SIGKILL);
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
        if (!*arguments[i + 1]) understood = false;
        else if (!strcmp(arguments[i], "--library")) library_path = arguments[i + 1];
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
    closing = mmap(NULL, sizeof *closing, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (closing == MAP_FAILED || !take_standard_streams() || (child = fork()) < 0) {
        perror(arguments[0]);
        return 2;
    }
    setpgid(child, child);
    if (child) return supervise();
    serve();
    return 0;
}
