/*
 * Each *_test.c file is one program of Check tests. TEST(a_sentence_about_behaviour) { ... }
 * defines and registers one.
 */
#pragma once

#include "libcommon/base/error.h"

#include <check.h>

void unit_register(const char *file, const TTest *test);
/* A small seeded generator (splitmix64), for property tests. */
static inline uint64_t unit_random(uint64_t *state)
{
	uint64_t z = *state += 0x9e3779b97f4a7c15U;
	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
	z = (z ^ z >> 27) * 0x94d049bb133111ebU;
	return z ^ z >> 31;
}

#define TEST(name)                                                                  \
	static void name##_fn(int _i CK_ATTRIBUTE_UNUSED);                          \
	__attribute__((constructor)) static void name##_register(void)              \
	{                                                                           \
		static const TTest test = { #name, name##_fn, __FILE__, __LINE__ }; \
		unit_register(__FILE__, &test);                                     \
	}                                                                           \
	static void name##_fn(int _i CK_ATTRIBUTE_UNUSED)

#define assert_ok(call)                                                      \
	do {                                                                 \
		const struct error *error_ = (call);                         \
		ck_assert_msg(!error_, "%s", error_ ? error_->message : ""); \
	} while (0)

/* The call fails, with a message that holds `words`. */
#define assert_error(call, words)                                                     \
	do {                                                                          \
		struct error *error_ = (call);                                        \
		ck_assert_msg(error_, "%s did not fail", #call);                      \
		ck_assert_msg(strstr(error_->message, words), "%s", error_->message); \
		error_destroy(error_);                                                \
	} while (0)
