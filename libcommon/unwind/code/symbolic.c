#include "libcommon/unwind/code/symbolic.h"

void symbolic_init(struct symbolic *state, const struct abi *abi)
{
	state->sp = abi->sp;
	for (unsigned number = 0; number < REGISTER_COUNT; number++)
		state->registers[number] = value_of_register(number);
	state->slot_count = state->opaque_count = 0;
}

static struct value make_opaque(struct symbolic *state)
{
	return (struct value){ .base = BASE_OPAQUE, .inner = { (int32_t)state->opaque_count++ } };
}

static struct slot *find_slot(struct symbolic *state, struct value addr)
{
	for (size_t i = 0; i < state->slot_count; i++)
		if (value_equal(state->slots[i].addr, addr))
			return &state->slots[i];
	return NULL;
}

static struct value load(struct symbolic *state, struct value addr)
{
	const struct slot *slot = find_slot(state, addr);
	if (slot)
		return slot->value;
	/* Below the stack pointer is what the run itself stored, or a red zone that no sample has.
	 */
	const bool is_below = addr.base == state->sp && !addr.loads && addr.offset < 0;
	if (is_below || addr.base >= REGISTER_COUNT || addr.loads == VALUE_MAX_LOADS)
		return make_opaque(state);
	addr.inner[addr.loads++] = addr.offset;
	addr.offset = 0;
	return addr;
}

static void store(struct symbolic *state, struct value addr, struct value value)
{
	struct slot *slot = find_slot(state, addr);
	/* What the function computed itself is never the caller's, and is not worth a slot. */
	if (!slot && value.base < REGISTER_COUNT && state->slot_count < SYMBOLIC_MAX_SLOTS)
		slot = &state->slots[state->slot_count++];
	if (slot)
		*slot = (struct slot){ addr, value };
}

static void run_effect(struct symbolic *state, const struct effect *effect)
{
	struct value *to = &state->registers[effect->to];
	const struct value from =
		effect->from == OPERAND_OTHER ? make_opaque(state) : state->registers[effect->from];
	switch ((enum effect_kind)effect->kind) {
	case EFFECT_SET:
		*to = value_plus(from, effect->number);
		break;
	case EFFECT_CONSTANT:
		*to = (struct value){ .base = BASE_CONSTANT, .offset = effect->number };
		break;
	case EFFECT_NARROW:
		*to = from.base == BASE_CONSTANT && from.offset >= 0 ? from : make_opaque(state);
		break;
	case EFFECT_HIGH_HALF:
		if (to->base == BASE_CONSTANT && to->offset >= 0)
			to->offset = (to->offset & 0xffff) | effect->number << 16;
		else
			*to = make_opaque(state);
		break;
	case EFFECT_ADD:
	case EFFECT_SUBTRACT: {
		const struct value other = state->registers[effect->number];
		const int64_t sign = effect->kind == EFFECT_ADD ? 1 : -1;
		*to = other.base == BASE_CONSTANT ? value_plus(from, sign * other.offset)
						  : make_opaque(state);
		break;
	}
	case EFFECT_LOAD:
		*to = load(state, value_plus(from, effect->number));
		break;
	case EFFECT_STORE:
		store(state, value_plus(*to, effect->number), from);
		break;
	case EFFECT_COMPARE:
		break;
	}
}

void symbolic_run(struct symbolic *state, const struct operation *operation)
{
	for (size_t i = 0; i < operation->effect_count; i++)
		run_effect(state, &operation->effects[i]);
	for (uint32_t left = operation->clobbered; left; left &= left - 1)
		state->registers[__builtin_ctz(left)] = make_opaque(state);
}

const struct slot *symbolic_find_saved(const struct symbolic *state, unsigned number)
{
	for (size_t i = 0; i < state->slot_count; i++)
		if (value_equal(state->slots[i].value, value_of_register(number)))
			return &state->slots[i];
	return NULL;
}

bool symbolic_has_record(const struct symbolic *state, const struct abi *abi)
{
	const struct slot *saved = symbolic_find_saved(state, abi->fp);
	return saved && value_equal(saved->addr, state->registers[abi->fp]);
}

static uint64_t widen(int64_t offset)
{
	return (uint64_t)offset;
}

/* Rows are compared as bytes. */
static void start_row(const struct abi *abi, struct row *ret)
{
	memset(ret, 0, sizeof(*ret));
	ret->return_register = abi->return_address;
}

static void set_location(struct location *location, enum location_kind kind, uint64_t operand)
{
	location->kind = kind;
	location->offset = operand;
}

void symbolic_row_without_frame(const struct abi *abi, unsigned link, struct row *ret)
{
	start_row(abi, ret);
	ret->cfa.kind = LOCATION_IN_REGISTER;
	ret->cfa_register = abi->sp;
	ret->cfa_offset = abi->has_link_register ? 0 : abi->word_size;
	for (unsigned number = 0; number < abi->register_count; number++)
		ret->registers[number].kind =
			number == abi->sp ? LOCATION_UNSPECIFIED : LOCATION_SAME;
	if (!abi->has_link_register)
		set_location(&ret->registers[abi->return_address], LOCATION_AT_OFFSET,
			     -ret->cfa_offset);
	else if (link != abi->return_address)
		set_location(&ret->registers[abi->return_address], LOCATION_IN_REGISTER, link);
}

/* What a location that this file made holds now. */
static struct value evaluate(struct symbolic *state, const struct location *location,
			     unsigned number, struct value cfa)
{
	switch (location->kind) {
	case LOCATION_SAME:
		return state->registers[number];
	case LOCATION_IN_REGISTER:
		return state->registers[location->number];
	case LOCATION_AT_OFFSET:
		return load(state, value_plus(cfa, (int64_t)location->offset));
	case LOCATION_AT_REGISTER:
		return load(state, value_plus(state->registers[location->base_register],
					      (int64_t)location->offset));
	default:
		return make_opaque(state);
	}
}

static void express(struct value value, unsigned number, struct value cfa, struct location *ret)
{
	set_location(ret, LOCATION_UNDEFINED, 0);
	if (value.base >= REGISTER_COUNT || value.offset)
		return;
	struct value addr;
	if (!value_is_load(value, &addr)) {
		if (value.base == number)
			ret->kind = LOCATION_SAME;
		else
			set_location(ret, LOCATION_IN_REGISTER, value.base);
		return;
	}
	if (value_is_near(addr, cfa)) {
		set_location(ret, LOCATION_AT_OFFSET, widen((int64_t)addr.offset - cfa.offset));
	} else if (!addr.loads) {
		set_location(ret, LOCATION_AT_REGISTER, widen(addr.offset));
		ret->base_register = addr.base;
	}
}

bool symbolic_row_at_start(struct symbolic *state, const struct abi *abi, const struct row *now,
			   struct row *ret)
{
	const struct value base = now->cfa.kind == LOCATION_IN_REGISTER
					  ? state->registers[now->cfa_register]
					  : evaluate(state, &now->cfa, 0, (struct value){ 0 });
	const struct value cfa = value_plus(base, (int64_t)now->cfa_offset);
	if (cfa.base >= REGISTER_COUNT || cfa.loads > 1)
		return false;
	start_row(abi, ret);
	ret->cfa_register = cfa.base;
	ret->cfa_offset = widen(cfa.offset);
	set_location(&ret->cfa, cfa.loads ? LOCATION_AT_REGISTER : LOCATION_IN_REGISTER,
		     widen(cfa.inner[0]));
	ret->cfa.base_register = cfa.loads ? cfa.base : 0;
	for (unsigned number = 0; number < abi->register_count; number++) {
		if (number == abi->sp)
			continue;
		const struct value value = evaluate(state, &now->registers[number], number, cfa);
		struct location *location = &ret->registers[number];
		express(value, number, cfa, location);
		/* A caller that counts on a scratch register knows that it is left alone or saved.
		 */
		const bool matters = abi->callee_saved >> number & 1 ||
				     number == abi->return_address ||
				     location->kind == LOCATION_SAME;
		if (!matters)
			*location = (struct location){ .kind = LOCATION_UNDEFINED };
	}
	return ret->registers[abi->return_address].kind != LOCATION_UNDEFINED;
}

/* Finds what still tells where the stack pointer was at the entry. */
static bool find_cfa(const struct symbolic *state, const struct abi *abi, struct row *ret)
{
	const struct value entry = value_of_register(abi->sp);
	const int64_t pushed = abi->has_link_register ? 0 : abi->word_size;
	/* Another path here may have called alloca, so a frame record is the safer base. */
	const bool has_record = symbolic_has_record(state, abi);
	const uint64_t choices[] = { (uint64_t)has_record << abi->fp, UINT64_C(1) << abi->sp,
				     abi->callee_saved, UINT64_MAX };
	for (size_t i = 0; i < ARRAY_SIZE(choices); i++) {
		for (unsigned number = 0; number < abi->register_count; number++) {
			const struct value value = state->registers[number];
			if (!(choices[i] >> number & 1) || !value_is_near(value, entry))
				continue;
			ret->cfa.kind = LOCATION_IN_REGISTER;
			ret->cfa_register = number;
			ret->cfa_offset = widen(pushed - value.offset);
			return true;
		}
	}
	const struct value sp = state->registers[abi->sp];
	for (size_t i = 0; i < state->slot_count; i++) {
		const struct slot *slot = &state->slots[i];
		if (!value_is_near(slot->value, entry) || !value_is_near(slot->addr, sp))
			continue;
		set_location(&ret->cfa, LOCATION_AT_REGISTER,
			     widen((int64_t)slot->addr.offset - sp.offset));
		ret->cfa_register = ret->cfa.base_register = abi->sp;
		ret->cfa_offset = widen(pushed - slot->value.offset);
		return true;
	}
	return false;
}

static void find_register(const struct symbolic *state, const struct abi *abi, unsigned number,
			  struct location *ret)
{
	const struct value first = value_of_register(number), sp = state->registers[abi->sp];
	const int64_t pushed = abi->has_link_register ? 0 : abi->word_size;
	/* A slot is better than the register, which another path here may have changed. */
	for (size_t i = 0; i < state->slot_count; i++) {
		const struct slot *slot = &state->slots[i];
		const bool is_near_sp = value_is_near(slot->addr, sp);
		if (!value_equal(slot->value, first) ||
		    (is_near_sp && slot->addr.offset < sp.offset))
			continue;
		if (value_is_near(slot->addr, value_of_register(abi->sp))) {
			set_location(ret, LOCATION_AT_OFFSET, widen(slot->addr.offset - pushed));
			return;
		}
		if (is_near_sp) {
			set_location(ret, LOCATION_AT_REGISTER,
				     widen((int64_t)slot->addr.offset - sp.offset));
			ret->base_register = abi->sp;
			return;
		}
	}
	ret->kind =
		value_equal(state->registers[number], first) ? LOCATION_SAME : LOCATION_UNDEFINED;
	for (unsigned other = 0; other < abi->register_count; other++)
		if (ret->kind == LOCATION_UNDEFINED && number == abi->return_address &&
		    value_equal(state->registers[other], first))
			set_location(ret, LOCATION_IN_REGISTER, other);
}

bool symbolic_row_since_entry(const struct symbolic *state, const struct abi *abi, struct row *ret)
{
	start_row(abi, ret);
	if (!find_cfa(state, abi, ret))
		return false;
	for (unsigned number = 0; number < abi->register_count; number++)
		if (number == abi->return_address && !abi->has_link_register)
			set_location(&ret->registers[number], LOCATION_AT_OFFSET,
				     widen(-(int64_t)abi->word_size));
		else if (number != abi->sp)
			find_register(state, abi, number, &ret->registers[number]);
	return ret->registers[abi->return_address].kind != LOCATION_UNDEFINED;
}
