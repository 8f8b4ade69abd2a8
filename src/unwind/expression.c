#include "unwind/expression.h"

#include <dwarf.h>

enum {
    MAX_OPERANDS = 32,
    MAX_STEPS = 256,
};

struct machine {
    const struct snapshot *snapshot;
    const struct registers *registers;
    struct cursor whole, code;
    uint64_t stack[MAX_OPERANDS];
    unsigned depth;
};

/* Any fault fails the cursor, which ends the run. */
static void push(struct machine *machine, uint64_t value)
{
    if (machine->depth < MAX_OPERANDS)
        machine->stack[machine->depth++] = value;
    else
        cursor_fail(&machine->code);
}

static uint64_t peek(struct machine *machine, unsigned below)
{
    if (below < machine->depth)
        return machine->stack[machine->depth - 1 - below];
    cursor_fail(&machine->code);
    return 0;
}

static uint64_t pop(struct machine *machine)
{
    uint64_t value = peek(machine, 0);
    machine->depth -= machine->depth > 0;
    return value;
}

static void push_register(struct machine *machine, uint64_t number)
{
    if (register_known(machine->registers, number))
        push(machine, machine->registers->value[number] + cursor_sleb128(&machine->code));
    else
        cursor_fail(&machine->code);
}

static void dereference(struct machine *machine, unsigned size)
{
    uint64_t value;
    if (size && size <= 8 && snapshot_read(machine->snapshot, pop(machine), &value))
        push(machine, value & UINT64_MAX >> (64 - 8 * size));
    else
        cursor_fail(&machine->code);
}

static void jump(struct machine *machine, bool taken)
{
    int16_t distance = (int16_t)cursor_u16(&machine->code);
    if (!taken || machine->code.failed)
        return;
    uint64_t target = machine->code.at - machine->whole.at + distance;
    machine->code = machine->whole;
    cursor_bytes(&machine->code, target);
}

static bool binary_operation(uint8_t opcode, uint64_t a, uint64_t b, uint64_t *ret)
{
    int64_t signed_a = (int64_t)a, signed_b = (int64_t)b;
    // clang-format off
    switch (opcode) {
    case DW_OP_and:   *ret = a & b; return true;
    case DW_OP_or:    *ret = a | b; return true;
    case DW_OP_xor:   *ret = a ^ b; return true;
    case DW_OP_plus:  *ret = a + b; return true;
    case DW_OP_minus: *ret = a - b; return true;
    case DW_OP_mul:   *ret = a * b; return true;
    case DW_OP_div:   *ret = !b ? 0 : signed_b == -1 ? -a : (uint64_t)(signed_a / signed_b); return b;
    case DW_OP_mod:   *ret = b ? a % b : 0; return b;
    case DW_OP_shl:   *ret = b < 64 ? a << b : 0; return true;
    case DW_OP_shr:   *ret = b < 64 ? a >> b : 0; return true;
    case DW_OP_shra:  *ret = signed_a >> (b < 64 ? b : 63); return true;
    case DW_OP_eq:    *ret = a == b; return true;
    case DW_OP_ne:    *ret = a != b; return true;
    case DW_OP_lt:    *ret = signed_a < signed_b; return true;
    case DW_OP_le:    *ret = signed_a <= signed_b; return true;
    case DW_OP_gt:    *ret = signed_a > signed_b; return true;
    case DW_OP_ge:    *ret = signed_a >= signed_b; return true;
    default:          return false;
    }
    // clang-format on
}

/* Moves the top operand down past `count - 1` others. */
static void rotate(struct machine *machine, unsigned count)
{
    peek(machine, count - 1);
    if (machine->code.failed)
        return;
    uint64_t *bottom = machine->stack + machine->depth - count, top = bottom[count - 1];
    memmove(bottom + 1, bottom, (count - 1) * sizeof(*bottom));
    *bottom = top;
}

static void step(struct machine *machine)
{
    struct cursor *code = &machine->code;
    uint8_t opcode = cursor_u8(code);
    uint64_t value;
    // clang-format off
    switch (opcode) {
    case DW_OP_lit0 ... DW_OP_lit31:   push(machine, opcode - DW_OP_lit0); break;
    case DW_OP_breg0 ... DW_OP_breg31: push_register(machine, opcode - DW_OP_breg0); break;
    case DW_OP_bregx:       push_register(machine, cursor_varint(code)); break;
    case DW_OP_const1u:     push(machine, cursor_u8(code)); break;
    case DW_OP_const1s:     push(machine, (int8_t)cursor_u8(code)); break;
    case DW_OP_const2u:     push(machine, cursor_u16(code)); break;
    case DW_OP_const2s:     push(machine, (int16_t)cursor_u16(code)); break;
    case DW_OP_const4u:     push(machine, cursor_u32(code)); break;
    case DW_OP_const4s:     push(machine, (int32_t)cursor_u32(code)); break;
    case DW_OP_const8u:
    case DW_OP_const8s:     push(machine, cursor_u64(code)); break;
    case DW_OP_constu:      push(machine, cursor_varint(code)); break;
    case DW_OP_consts:      push(machine, cursor_sleb128(code)); break;
    case DW_OP_dup:         push(machine, peek(machine, 0)); break;
    case DW_OP_over:        push(machine, peek(machine, 1)); break;
    case DW_OP_pick:        push(machine, peek(machine, cursor_u8(code))); break;
    case DW_OP_drop:        pop(machine); break;
    case DW_OP_swap:        rotate(machine, 2); break;
    case DW_OP_rot:         rotate(machine, 3); break;
    case DW_OP_deref:       dereference(machine, 8); break;
    case DW_OP_deref_size:  dereference(machine, cursor_u8(code)); break;
    case DW_OP_neg:         push(machine, -pop(machine)); break;
    case DW_OP_not:         push(machine, ~pop(machine)); break;
    case DW_OP_abs:         value = pop(machine); push(machine, value >> 63 ? -value : value); break;
    case DW_OP_plus_uconst: value = pop(machine); push(machine, value + cursor_varint(code)); break;
    case DW_OP_skip:        jump(machine, true); break;
    case DW_OP_bra:         jump(machine, pop(machine)); break;
    case DW_OP_nop:         break;
    // clang-format on
    default:
        value = pop(machine);
        if (binary_operation(opcode, pop(machine), value, &value))
            push(machine, value);
        else
            cursor_fail(code);
    }
}

bool expression_evaluate(struct cursor code, const struct snapshot *snapshot,
                         const struct registers *registers, const uint64_t *initial, uint64_t *ret)
{
    struct machine machine = {snapshot, registers, code, code};
    if (initial)
        push(&machine, *initial);
    for (unsigned steps = 0; cursor_left(&machine.code); steps++) {
        if (steps == MAX_STEPS)
            return false;
        step(&machine);
    }
    *ret = pop(&machine);
    return !machine.code.failed;
}
