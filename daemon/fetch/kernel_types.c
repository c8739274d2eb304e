#include "fetch/kernel_types.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "fetch/libbpf_compat.h"
#include "format/bits.h"

#define BTF_DIRECTORY "/sys/kernel/btf/"

struct module_types {
	struct module_types *next;
	struct btf *btf; /* NULL if the module has none */
	char name[];
};

static struct btf *vmlinux;
static struct module_types *modules;

static const struct btf *load_module(const char *name)
{
	struct module_types *module = modules;
	char path[PATH_MAX];

	while (module && strcmp(module->name, name) != 0)
		module = module->next;
	if (!module && (module = malloc(sizeof(*module) + strlen(name) + 1))) {
		snprintf(path, sizeof(path), BTF_DIRECTORY "%s", name);
		module->btf = btf__parse_raw_split(path, vmlinux);
		strcpy(module->name, name);
		module->next = modules;
		modules = module;
	}
	return module ? module->btf : NULL;
}

const struct btf *kernel_types_load(const char *module, struct error *err)
{
	libbpf_set_print(NULL);
	if (!vmlinux && !(vmlinux = btf__parse_raw(BTF_DIRECTORY "vmlinux"))) {
		if (errno == ENOENT)
			error_set(err, ENOENT, "this kernel has no BTF (CONFIG_DEBUG_INFO_BTF)");
		else
			error_set(err, errno, "cannot read " BTF_DIRECTORY "vmlinux: %m");
		return NULL;
	}
	return (module ? load_module(module) : NULL) ?: vmlinux;
}

bool kernel_types_are_loaded(void)
{
	return vmlinux;
}

void kernel_types_forget(void)
{
	for (struct module_types *next; modules; modules = next) {
		next = modules->next;
		btf__free(modules->btf);
		free(modules);
	}
	btf__free(vmlinux);
	vmlinux = NULL;
}

static const char *name_of(const struct btf *btf, uint32_t offset)
{
	return btf__name_by_offset(btf, offset) ?: "";
}

static uint64_t enumerator_value(const struct btf_type *type, size_t index)
{
	if (btf_is_enum64(type))
		return btf_enum64_value(btf_enum64(type) + index);
	return (int64_t)btf_enum(type)[index].val;
}

static const char *enumerator_name(const struct btf *btf, const struct btf_type *type, size_t index)
{
	return name_of(btf, btf_is_enum64(type) ? btf_enum64(type)[index].name_off
						: btf_enum(type)[index].name_off);
}

/* Before Linux 6.0, BTF does not say whether an enum is signed. A small negative value tells. */
static bool is_signed_enum(const struct btf_type *type)
{
	for (size_t i = 0; btf_is_enum(type) && i < btf_vlen(type); i++)
		if (btf_enum(type)[i].val < 0 && btf_enum(type)[i].val > -4096)
			return true;
	return btf_kflag(type);
}

static void describe_base(const struct btf *btf, uint32_t id, struct type *ret)
{
	const struct btf_type *type = btf__type_by_id(btf, id);
	const char *name = name_of(btf, type->name_off), *tag = "";

	if (btf_is_int(type) && bits_is_width(type->size)) {
		ret->kind = btf_int_encoding(type) & BTF_INT_BOOL ? TYPE_BOOL : TYPE_INTEGER;
		ret->is_signed = btf_int_encoding(type) & BTF_INT_SIGNED;
		ret->is_char = strcmp(name, "char") == 0;
	} else if (btf_is_any_enum(type) && bits_is_width(type->size)) {
		ret->kind = TYPE_INTEGER;
		ret->is_signed = is_signed_enum(type);
		ret->id = id;
		tag = "enum ";
	} else if (btf_is_composite(type) || btf_is_fwd(type)) {
		ret->kind = btf_is_fwd(type) ? TYPE_OPAQUE : TYPE_STRUCT;
		ret->id = id;
		tag = btf_is_union(type) ? "union " : "struct ";
	}
	ret->size = MAX(id ? btf__resolve_size(btf, id) : 0, 0);
	if (!ret->name[0])
		snprintf(ret->name, sizeof(ret->name), "%s%s", tag,
			 *name  ? name
			 : *tag ? "{...}"
				: "void");
}

static struct type describe(const struct btf *btf, uint32_t id)
{
	struct type ret = { 0 };

	for (const struct btf_type *type; (type = btf__type_by_id(btf, id));) {
		const char *name = name_of(btf, type->name_off);

		if (btf_is_array(type) && !ret.is_array && !ret.pointers) {
			ret = (struct type){ .is_array = true, .count = btf_array(type)->nelems };
			id = btf_array(type)->type;
			continue;
		}
		if (btf_is_ptr(type)) {
			ret.pointers++;
			ret.name[0] = '\0';
		} else if (btf_is_typedef(type)) {
			ret.is_big_endian |= starts_with(name, "__be") && isdigit(name[4]);
			if (!ret.name[0])
				snprintf(ret.name, sizeof(ret.name), "%s", name);
		} else if (!btf_is_mod(type)) {
			describe_base(btf, id, &ret);
			break;
		}
		id = type->type;
	}
	return ret;
}

/* A module's own types come last, and take precedence. */
static uint32_t find(const struct btf *btf, const char *name, unsigned kinds)
{
	const struct btf *base = btf__base_btf(btf);

	for (uint32_t id = base ? btf__type_cnt(base) : 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		if (kinds >> btf_kind(type) & 1 && strcmp(name_of(btf, type->name_off), name) == 0)
			return id;
	}
	return base ? find(base, name, kinds) : 0;
}

bool kernel_types_find(const struct btf *btf, struct span tag, const char *name, struct type *ret)
{
	uint32_t id = find(btf, name,
			   span_is(tag, "struct")  ? 1U << BTF_KIND_STRUCT
			   : span_is(tag, "union") ? 1U << BTF_KIND_UNION
			   : span_is(tag, "enum")  ? 1U << BTF_KIND_ENUM | 1U << BTF_KIND_ENUM64
						   : 1U << BTF_KIND_TYPEDEF);

	if (id)
		*ret = describe(btf, id);
	return id;
}

bool kernel_types_function(const struct btf *btf, const char *name, struct function_type *ret)
{
	uint32_t id = find(btf, name, 1U << BTF_KIND_FUNC);
	const struct btf_type *prototype =
		id ? btf__type_by_id(btf, btf__type_by_id(btf, id)->type) : NULL;

	if (!prototype || !btf_is_func_proto(prototype))
		return false;
	ret->result = describe(btf, prototype->type);
	ret->count = 0;
	/* The dots of a variadic function are a last parameter without a type. */
	for (const struct btf_param *parameter = btf_params(prototype);
	     ret->count < MIN(btf_vlen(prototype), FUNCTION_PARAMETERS_MAX) && parameter->type;
	     parameter++) {
		ret->parameters[ret->count].name = name_of(btf, parameter->name_off);
		ret->parameters[ret->count++].type = describe(btf, parameter->type);
	}
	return true;
}

bool kernel_types_member(const struct btf *btf, uint32_t id, struct span name,
			 struct member_type *ret)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	for (uint32_t i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = btf_members(type) + i;
		const char *own = name_of(btf, member->name_off);

		if (name.length ? span_is(name, own) : btf_vlen(type) == 1) {
			*ret = (struct member_type){ describe(btf, member->type),
						     btf_member_bit_offset(type, i),
						     btf_member_bitfield_size(type, i) };
			return true;
		}
		if (name.length && !*own &&
		    kernel_types_member(btf, describe(btf, member->type).id, name, ret)) {
			ret->bit_offset += btf_member_bit_offset(type, i);
			return true;
		}
	}
	return false;
}

void kernel_types_each_member(const struct btf *btf, uint32_t id,
			      void (*visit)(void *userdata, const char *name), void *userdata)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	for (uint32_t i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = btf_members(type) + i;

		if (member->name_off)
			visit(userdata, name_of(btf, member->name_off));
		else
			kernel_types_each_member(btf, describe(btf, member->type).id, visit,
						 userdata);
	}
}

int kernel_types_enum_names(const struct btf *btf, const struct type *type,
			    struct value_names *names)
{
	const struct btf_type *list = btf__type_by_id(btf, type->id);
	int r = 0;

	if (!list || !btf_is_any_enum(list) || !btf_vlen(list))
		return 0;
	*names = (struct value_names){ .kind = NAMES_ENUM, .mask = UINT64_MAX };
	for (size_t i = 0; i < btf_vlen(list) && r == 0; i++) {
		const char *name = enumerator_name(btf, list, i);

		r = value_names_add(
			names, bits_cut(enumerator_value(list, i), list->size, type->is_signed),
			name, strlen(name));
	}
	return r;
}

bool kernel_types_enumerator(const struct btf *btf, struct span name, uint64_t *ret)
{
	bool found = false;

	for (uint32_t id = 1, count = btf__type_cnt(btf); id < count; id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		for (size_t i = 0; btf_is_any_enum(type) && i < btf_vlen(type); i++) {
			const char *own = enumerator_name(btf, type, i);

			if (*own != *name.at || !span_is(name, own))
				continue;
			if (found && *ret != enumerator_value(type, i))
				return false;
			*ret = enumerator_value(type, i);
			found = true;
		}
	}
	return found;
}
