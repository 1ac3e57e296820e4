/* A small libneuralnetworks.so that computes a few operations, and misbehaves on request.
 *
 * It treats buffers, refusals, dead drivers, extensions and control flow as Android's runtime does.
 * -DFIRST_LEVEL makes it a bare library instead: it has the first API level, computes in the
 * caller's buffers, and maps shared memory privately, as ONE's ann-ref does. In the environment,
 * FAULT names a misbehaviour or is FUNCTION:CODE, and TRACE names a file with a line for each call.
 */
#define _GNU_SOURCE
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { BAD_DATA = 4, OP_FAILED = 5, INSUFFICIENT_SIZE = 8, MISSED_DEADLINE = 10, DEAD_OBJECT = 14 };
enum { ABS = 38, NEG = 67, REDUCE_MAX = 77, IF = 96, WHILE = 97, CAST_EX = 50000 };
enum { LEAKY_RELU = 1 << 16, UNKNOWN_EXTENSION = 2 << 16 };
enum { FLOAT32 = 3, INT32 = 4, SLACK = 4096 };
#ifdef FIRST_LEVEL
enum { BARE = true };
#else
enum { BARE = false };
#endif
enum { MOST = 256, MOST_RANK = 32 };

typedef struct { int32_t type; uint32_t rank; const uint32_t *dims; float scale; int32_t zero; } Type;
typedef struct { uint32_t axis, count; const float *scales; } Scales;
typedef struct { uint32_t count, at[MOST]; } List;
typedef struct { uint32_t rank, dims[MOST_RANK]; } Shape;
typedef struct { Shape shape; int32_t type; void *data; size_t size; bool shared; } Value;
typedef struct Model {
    uint32_t operand_count, operation_count;
    Value operands[MOST];
    struct Model *subgraphs[MOST];
    int32_t code; /* Only the last operation is kept. */
    List reads, inputs, outputs;
    bool for_reference;
} Model;
typedef struct { Model *model; Value inputs[MOST], outputs[MOST]; } Execution;

static bool dead, stuck; /* A stuck driver answers, but fails whatever it runs. */

static bool fault(const char *name) { return getenv("FAULT") && !strcmp(getenv("FAULT"), name); }

__attribute__((destructor)) static void shut_down(void) {
    if (fault("slow_shutdown")) usleep(1500000);
    if (fault("crash_at_shutdown")) abort();
}

/* Traces the call, and gives the code that FAULT asks of it. */
static int enter(const char *function, const char *format, ...) {
    function += strlen("ANeuralNetworks");
    FILE *trace = getenv("TRACE") ? fopen(getenv("TRACE"), "a") : NULL;
    if (trace) {
        va_list arguments;
        va_start(arguments, format);
        fprintf(trace, "%s%s", function, *format ? " " : "");
        vfprintf(trace, format, arguments);
        fputc('\n', trace);
        va_end(arguments);
        fclose(trace);
    }
    const char *asked = getenv("FAULT");
    size_t length = strlen(function);
    bool named = asked && !strncmp(asked, function, length) && asked[length] == ':';
    return named ? atoi(asked + length + 1) : 0;
}
#define ENTER(...) for (int code_ = enter(__func__, __VA_ARGS__); code_;) return code_

static unsigned digest(const void *data, size_t size) {
    unsigned sum = 0;
    for (size_t i = 0; i < size; i++) sum = 31 * sum + ((const uint8_t *)data)[i];
    return sum;
}

static bool keep(List *list, uint32_t count, const uint32_t *at) {
    if (count > MOST) return false;
    for (list->count = 0; list->count < count; list->count++) list->at[list->count] = *at++;
    return true;
}

int ANeuralNetworksModel_create(Model **model) {
    ENTER("");
    *model = calloc(1, sizeof **model);
    return 0;
}

void ANeuralNetworksModel_free(Model *model) { enter(__func__, ""); free(model); }

int ANeuralNetworksModel_addOperand(Model *model, const Type *type) {
    ENTER("type %d rank %u #%x scale %g zero %d", type->type, type->rank,
          digest(type->dims, 4 * type->rank), type->scale, type->zero);
    if (model->operand_count == MOST) return OP_FAILED;
    Value *value = &model->operands[model->operand_count++];
    value->type = type->type;
    value->shape.rank = type->rank;
    for (uint32_t i = 0; i < type->rank; i++) value->shape.dims[i] = type->dims[i];
    return 0;
}

int ANeuralNetworksModel_setOperandValue(Model *model, int32_t index, void *data, size_t size) {
    ENTER("%d %s %zu #%x", index, data ? "bytes" : "null", size, digest(data, size));
    model->operands[index].data = data;
    model->operands[index].size = size;
    return 0;
}

#define ENDS uint32_t in, const uint32_t *inputs, uint32_t out, const uint32_t *outputs
#define ENTER_WITH_ENDS(number) \
    ENTER("%d #%x #%x", number, digest(inputs, 4 * in), digest(outputs, 4 * out))

static int add(Model *model, int32_t code, uint32_t count, const uint32_t *inputs) {
    model->code = code;
    model->operation_count++;
    return keep(&model->reads, count, inputs) ? 0 : OP_FAILED;
}

int ANeuralNetworksModel_addOperation(Model *model, int32_t code, ENDS) {
    ENTER_WITH_ENDS(code);
    if (code >= CAST_EX && code < LEAKY_RELU) return BAD_DATA;
    if (code >= LEAKY_RELU && fault("not_on_allow_list")) return BAD_DATA;
    if (code == REDUCE_MAX && in && model->operands[*inputs].type == INT32) return BAD_DATA;
    return add(model, code, in, inputs);
}

int ANeuralNetworksModel_identifyInputsAndOutputs(Model *model, ENDS) {
    ENTER_WITH_ENDS(0);
    return keep(&model->inputs, in, inputs) && keep(&model->outputs, out, outputs) ? 0 : OP_FAILED;
}

int ANeuralNetworksModel_finish(Model *model) {
    ENTER("%u", model->operation_count);
    return model->code >= UNKNOWN_EXTENSION ? BAD_DATA : 0;
}

int ANeuralNetworksCompilation_create(Model *model, Model **compilation) {
    ENTER("");
    *compilation = model;
    return 0;
}

static bool reads_unsized(const Model *model) {
    for (uint32_t i = 0; i < model->reads.count; i++) {
        const Value *value = &model->operands[model->reads.at[i]];
        if (value->type == INT32 && !(value->shape.rank && value->shape.dims[0])) return true;
    }
    return false;
}

/* BAD_DATA if no device that was chosen can take the operation. */
int ANeuralNetworksCompilation_finish(Model *model) {
    ENTER("");
    dead |= model->code == ABS && fault("dies_compiling");
    bool control_flow = model->code == IF || model->code == WHILE;
    return dead || (control_flow && reads_unsized(model) && !model->for_reference) ? BAD_DATA : 0;
}

void ANeuralNetworksCompilation_free(Model *model) { (void)model; enter(__func__, ""); }

int ANeuralNetworksExecution_create(Model *model, Execution **execution) {
    ENTER("");
    *execution = calloc(1, sizeof **execution);
    (*execution)->model = model;
    return 0;
}

void ANeuralNetworksExecution_free(Execution *execution) { enter(__func__, ""); free(execution); }

static int set_input(Execution *run, int32_t at, void *data, size_t size, bool shared) {
    const Value *operand = &run->model->operands[run->model->inputs.at[at]];
    run->inputs[at] = (Value){operand->shape, operand->type, data, size, shared};
    return 0;
}

static int set_output(Execution *run, int32_t at, void *data, size_t size, bool shared) {
    const Value *operand = &run->model->operands[run->model->outputs.at[at]];
    run->outputs[at] = (Value){operand->shape, operand->type, data, size, shared};
    return 0;
}

int ANeuralNetworksExecution_setInput(Execution *run, int32_t at, Type *type, void *data, size_t n) {
    ENTER("%d %s %zu #%x", at, type ? "typed" : data ? "bytes" : "null", n, digest(data, n));
    return set_input(run, at, data, n, false);
}

int ANeuralNetworksExecution_setOutput(Execution *run, int32_t at, Type *type, void *data, size_t n) {
    ENTER("%d %d %zu", at, type != NULL, n);
    return set_output(run, at, data, n, false);
}

static void misbehave(Value *input) {
    if (fault("print")) printf("noise on stdout \xf5NNCTS, with no newline");
    if (input->size < 4 || *(float *)input->data != 2) return;
    if (fault("crash")) printf("about to crash\n"), fflush(stdout), abort();
    if (fault("exit")) _exit(0);
    if (fault("scribble")) memset(input->data, 0, 4);
    if (fault("overrun_input")) ((uint8_t *)input->data)[input->size] = 0;
    if (fault("hang")) {
        if (fork()) printf("hanging in group %d\n", getpgrp()), fflush(stdout);
        for (;;) pause();
    }
}

/* The model's one operation, from its last input to its first output. */
static int apply(const Model *model, Value *input, Value *output) {
    if (model->operation_count != 1 || !model->reads.count) return OP_FAILED;
    const Value *second = &model->operands[model->reads.at[model->reads.count > 1]];
    bool is_float = input->type == FLOAT32;
    bool leaky = model->code == LEAKY_RELU && is_float && second->size == 4;
    if (!leaky && model->code != NEG && model->code != CAST_EX) return OP_FAILED;
    if (!input->data || input->size % 4) return OP_FAILED;
    output->shape = input->shape;
    if (fault("wrong_shape")) output->shape = (Shape){2, {1, (uint32_t)input->size / 4}};
    if (fault("huge_shape")) output->shape = (Shape){2, {1 << 20, 1 << 20}};
    if (output->size < input->size) {
        if (fault("vague")) memset(output->shape.dims, 0, sizeof output->shape.dims);
        return INSUFFICIENT_SIZE;
    }
    for (size_t i = fault("skip_first"); i < input->size / 4; i++) {
        float x = ((float *)input->data)[i];
        uint32_t bits = ((uint32_t *)input->data)[i];
        if (leaky) ((float *)output->data)[i] = x < 0 ? x * *(float *)second->data : x;
        else if (model->code == CAST_EX) ((uint32_t *)output->data)[i] = bits;
        else ((uint32_t *)output->data)[i] = is_float ? bits ^ 0x80000000u : -bits;
    }
    if (fault("overrun")) ((uint8_t *)output->data)[output->size] = 0;
    if (fault("underrun")) ((uint8_t *)output->data)[-1] = 0;
    misbehave(input);
    return 0;
}

/* The driver gets fresh memory for a plain buffer. Only an output's own bytes come back. */
static int apply_to_copies(const Model *model, Value *input, Value *output) {
    if (BARE) return apply(model, input, output);
    uint8_t *fresh = calloc(1, input->size + output->size + 3 * SLACK);
    Value seen = *input;
    void *destination = output->data;
    if (!input->shared && input->data) seen.data = memcpy(fresh + SLACK, input->data, input->size);
    if (!output->shared) output->data = fresh + input->size + -input->size % 4 + 2 * SLACK;
    int code = apply(model, &seen, output);
    if (!output->shared && !code) memcpy(destination, output->data, output->size);
    output->data = destination;
    free(fresh);
    return code;
}

static int compute(Execution *run) {
    const Model *model = run->model;
    static int runs;
    stuck |= model->code == ABS && fault("gets_stuck");
    dead |= model->code == ABS && fault("dies_running");
    if (dead || stuck) return OP_FAILED;
    if (fault("only_claims_success")) return model->code == ABS ? OP_FAILED : 0;
    if (fault("idle_then_refuses") && !runs++) return 0;
    if (fault("idle_then_refuses")) return model->code == WHILE ? MISSED_DEADLINE : BAD_DATA;
    if (model->code == WHILE) return MISSED_DEADLINE;
    if (!model->inputs.count || model->outputs.count != 1) return OP_FAILED;
    if (model->code == IF && model->reads.count > 2 && run->inputs[0].size)
        model = model->subgraphs[model->reads.at[*(uint8_t *)run->inputs[0].data ? 1 : 2]];
    if (!model) return OP_FAILED;
    return apply_to_copies(model, &run->inputs[run->model->inputs.count - 1], &run->outputs[0]);
}

int ANeuralNetworksExecution_startCompute(Execution *run, Execution **event) {
    ENTER("");
    *event = run;
    return 0;
}

int ANeuralNetworksEvent_wait(Execution *event) { ENTER(""); return compute(event); }
void ANeuralNetworksEvent_free(Execution *event) { (void)event; enter(__func__, ""); }

typedef struct { uint8_t *at; size_t size; } Memory;

int ANeuralNetworksMemory_createFromFd(size_t size, int access, int file, size_t offset,
                                       Memory **memory) {
    ENTER("%zu %d %zu", size, access, offset);
    void *at = mmap(NULL, size, access, BARE ? MAP_PRIVATE : MAP_SHARED, file, (off_t)offset);
    if (at == MAP_FAILED) return BAD_DATA;
    *memory = malloc(sizeof **memory);
    **memory = (Memory){at, size};
    return 0;
}

void ANeuralNetworksMemory_free(Memory *memory) {
    enter(__func__, "");
    munmap(memory->at, memory->size);
    free(memory);
}

static bool lies_in(const Memory *memory, size_t offset, size_t size) {
    return size && offset % 4 == 0 && offset + size <= memory->size;
}

int ANeuralNetworksExecution_setInputFromMemory(Execution *run, int32_t at, Type *type,
                                                Memory *memory, size_t offset, size_t n) {
    if (!lies_in(memory, offset, n)) return BAD_DATA;
    ENTER("%d %d %zu %zu #%x", at, type != NULL, offset, n, digest(memory->at + offset, n));
    return set_input(run, at, memory->at + offset, n, true);
}

int ANeuralNetworksExecution_setOutputFromMemory(Execution *run, int32_t at, Type *type,
                                                 Memory *memory, size_t offset, size_t n) {
    if (!lies_in(memory, offset, n)) return BAD_DATA;
    ENTER("%d %d %zu %zu", at, type != NULL, offset, n);
    return set_output(run, at, memory->at + offset, n, true);
}

#ifndef FIRST_LEVEL
typedef const struct { const char *name; int64_t level; } Device;
static Device devices[] = {{"cpu-fallback", 30}, {"npu", 30}, {"old-npu", 27}, {"nnapi-reference", 30}};

int ANeuralNetworks_getDeviceCount(uint32_t *count) { ENTER(""); *count = 4; return 0; }
int ANeuralNetworks_getDevice(uint32_t at, Device **device) { *device = &devices[at]; return 0; }
int ANeuralNetworksDevice_getName(Device *device, const char **to) { *to = device->name; return 0; }
int ANeuralNetworksDevice_getVersion(Device *device, const char **to) {
    *to = device->level > 27 ? "2.0" : "1.0";
    return 0;
}
int ANeuralNetworksDevice_getFeatureLevel(Device *device, int64_t *level) {
    *level = device->level;
    return 0;
}

int ANeuralNetworksDevice_getExtensionSupport(Device *device, const char *name, bool *supported) {
    ENTER("%s %s", device->name, name);
    *supported = !strcmp(name, "com.example.acme") && !fault("no_extension");
    return 0;
}

/* It has the driver restarted, so a death that is over leaves no sign. */
int ANeuralNetworksDevice_wait(Device *device) {
    ENTER("%s", device->name);
    dead = fault("stays_dead");
    return dead ? DEAD_OBJECT : 0;
}

int ANeuralNetworksModel_getSupportedOperationsForDevices(Model *model, Device **chosen, uint32_t n,
                                                          bool *supported) {
    ENTER("%u %s", n, chosen[0]->name);
    dead |= fault("stays_dead") || (model->code == ABS && fault("dies_when_asked"));
    bool declines = fault("unsupported") || (model->code == ABS && fault("lacks_abs"));
    for (uint32_t i = 0; i < model->operation_count; i++) supported[i] = !dead && !declines;
    return 0;
}

int ANeuralNetworksCompilation_createForDevices(Model *model, Device **chosen, uint32_t count,
                                                Model **compilation) {
    ENTER("%u %s", count, chosen[0]->name);
    model->for_reference = !strcmp(chosen[0]->name, "nnapi-reference");
    *compilation = model;
    return 0;
}

int ANeuralNetworksModel_relaxComputationFloat32toFloat16(Model *model, bool allow) {
    (void)model;
    ENTER("%d", allow);
    return 0;
}

int ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(Model *model, int32_t at, Scales *s) {
    (void)model;
    ENTER("%d axis %u count %u last %g", at, s->axis, s->count,
          s->count ? s->scales[s->count - 1] : 0);
    return 0;
}

int ANeuralNetworksModel_setOperandValueFromModel(Model *model, int32_t index, Model *subgraph) {
    ENTER("%d %d", index, subgraph->code);
    model->subgraphs[index] = subgraph;
    return 0;
}

int ANeuralNetworksModel_addOperationEx(Model *model, int32_t code, ENDS) {
    ENTER_WITH_ENDS(code);
    return add(model, code, in, inputs);
}

int ANeuralNetworksModel_getExtensionOperationType(Model *model, const char *name, uint16_t code,
                                                   int32_t *type) {
    (void)model;
    ENTER("%s %d", name, code);
    bool known = !strcmp(name, "com.example.acme") && !fault("no_extension");
    *type = (known ? LEAKY_RELU : UNKNOWN_EXTENSION) + code;
    return 0;
}

int ANeuralNetworksExecution_compute(Execution *run) { ENTER(""); return compute(run); }

int ANeuralNetworksExecution_setLoopTimeout(Execution *run, uint64_t nanoseconds) {
    (void)run;
    ENTER("%llu", (unsigned long long)nanoseconds);
    return 0;
}

int ANeuralNetworksExecution_getOutputOperandRank(Execution *run, int32_t at, uint32_t *rank) {
    ENTER("%d", at);
    *rank = run->outputs[at].shape.rank;
    return 0;
}

int ANeuralNetworksExecution_getOutputOperandDimensions(Execution *run, int32_t at, uint32_t *to) {
    ENTER("%d", at);
    memcpy(to, run->outputs[at].shape.dims, 4 * run->outputs[at].shape.rank);
    return 0;
}
#endif
