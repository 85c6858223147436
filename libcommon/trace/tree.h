/*
 * The parsed arguments of a print fmt. A node's operands come before it, so the nodes of one
 * expression are a range that ends with its root. What is constant has been computed already.
 */
#pragma once

#include "libcommon/trace/members.h"
#include "libcommon/trace/value.h"

enum {
	TREE_MAX_NODES = 2048,
	TREE_MAX_DEPTH = 128,
	NODE_MAX_OPERANDS = 3,
};

enum node_kind {
	NODE_CONSTANT,	  /* `value`, which may be unknown */
	NODE_MEMBER,	  /* REC->member, or the data of a dynamic array */
	NODE_ELEMENT,	  /* REC->member[0], where 0 stands for the first operand, as below */
	NODE_LENGTH,	  /* of the array 0, in bytes */
	NODE_ADDRESS_OF,  /* &0 */
	NODE_DEREFERENCE, /* *0 */
	NODE_CAST,	  /* (type)0 */
	NODE_SWAP,	  /* 0 as a `type`, with its bytes reversed */
	NODE_BINARY,	  /* 0 op 1; the unary operators become these too */
	NODE_CHOICE,	  /* 0 ? 1 : 2 */
	NODE_SYMBOLIC,	  /* the name that `table` has for 0 */
	NODE_FLAGS,	  /* the names that it has for bits of 0, with 1 between them */
	NODE_HEX,	  /* 1 bytes of the array 0, with spaces */
	NODE_HEX_STRING,  /* likewise without */
	NODE_ARRAY,	  /* 1 numbers of the array 0, each of 2 bytes */
	NODE_WHOLE_ARRAY, /* all numbers of the array 0, each of 1 bytes */
	NODE_BITMASK,	  /* the bits of the array 0 */
};

struct table_entry {
	uint64_t number;
	const char *name;
};

struct node {
	enum node_kind kind;
	uint8_t depth;
	uint8_t operand_count;
	uint32_t operands[NODE_MAX_OPERANDS];
	union {
		struct value value;
		uint32_t member;
		struct c_type type;
		enum binary_op op;
		struct {
			uint32_t first; /* in `entries` */
			uint32_t count;
		} table;
	};
};

struct tree {
	VEC(struct node) nodes;
	VEC(struct table_entry) entries;
};
