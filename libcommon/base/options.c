#include "libcommon/base/options.h"

#include "libcommon/base/nearest.h"
#include "libcommon/base/text.h"

struct words {
	char **argv;
	int argc;
	int next;
};

/* `attached` is the value that shares the option's word, or NULL. */
static struct error *apply(const struct option_parser *parser, const struct option_spec *spec,
			   const char *as_typed, const char *attached, struct words *words)
{
	const char *value = attached;
	const char *following = words->next < words->argc ? words->argv[words->next] : NULL;
	if (value && !spec->argument)
		return error_format("%s takes no value", as_typed);
	if (!value && spec->argument) {
		const bool optional = spec->argument[0] == '[';
		if (!optional && !following)
			return error_format("%s needs a value: %s %s", as_typed, as_typed,
					    spec->argument);
		if (!optional || (following && parser->takes_next_word &&
				  parser->takes_next_word(spec->id, following)))
			value = words->argv[words->next++];
	}
	struct error *error = parser->apply(parser->context, spec->id, value);
	return error ? error_prefix(error, "%s", as_typed) : NULL;
}

static struct error *unknown_option(const struct option_parser *parser, const char *dashes,
				    const char *name)
{
	struct nearest nearest = { .wanted = name };
	for (size_t i = 0; i < parser->count && strlen(name) > 1; i++)
		if (parser->specs[i].name)
			nearest_offer(&nearest, parser->specs[i].name);
	if (nearest.best)
		return error_format("unknown option %s%s; did you mean --%s?", dashes, name,
				    nearest.best);
	return error_format("unknown option %s%s; see --help", dashes, name);
}

static bool is_elder(const struct option_parser *parser, const struct option_spec *spec)
{
	AUTO_FREE char *word = xasprintf(" %s ", spec->name);
	return parser->elders && strstr(parser->elders, word);
}

static struct error *parse_long(const struct option_parser *parser, const char *word,
				struct words *words)
{
	const char *equals = strchr(word, '=');
	AUTO_FREE char *name = xstrndup(word, equals ? (size_t)(equals - word) : strlen(word));
	const struct option_spec *found = NULL, *rival = NULL;
	for (size_t i = 0; i < parser->count; i++) {
		const struct option_spec *spec = &parser->specs[i];
		if (!spec->name || !*name || !text_starts_with(spec->name, name))
			continue;
		if (strcmp(spec->name, name) == 0) {
			found = spec;
			rival = NULL;
			break;
		}
		const int seniority = found ? is_elder(parser, spec) - is_elder(parser, found) : 1;
		if (seniority > 0) {
			found = spec;
			rival = NULL;
		} else if (!seniority && found->id != spec->id) {
			rival = spec;
		}
	}
	if (!found)
		return unknown_option(parser, "--", name);
	if (rival)
		return error_format("--%s is ambiguous; did you mean --%s or --%s?", name,
				    found->name, rival->name);
	AUTO_FREE char *as_typed = xasprintf("--%s", found->name);
	return apply(parser, found, as_typed, equals ? equals + 1 : NULL, words);
}

static struct error *parse_letters(const struct option_parser *parser, const char *word,
				   struct words *words)
{
	for (const char *letter = word; *letter; letter++) {
		const struct option_spec *spec = NULL;
		for (size_t i = 0; i < parser->count && !spec; i++)
			if (parser->specs[i].letter == *letter)
				spec = &parser->specs[i];
		if (!spec)
			return unknown_option(parser, "-", word);
		const char as_typed[] = { '-', *letter, '\0' };
		const char *attached = spec->argument && letter[1] ? letter + 1 : NULL;
		struct error *error = apply(parser, spec, as_typed, attached, words);
		if (error || spec->argument)
			return error;
	}
	return NULL;
}

struct error *options_parse(const struct option_parser *parser, int argc, char **argv,
			    int *ret_next)
{
	struct words words = { argv, argc, 1 };
	struct error *error = NULL;
	for (bool only_operands = false; !error && words.next < argc;) {
		const char *word = argv[words.next];
		const bool is_operand = only_operands || word[0] != '-' || !word[1];
		if (is_operand && parser->stop_at_operand)
			break;
		words.next++;
		if (is_operand)
			error = parser->apply(parser->context, OPTION_OPERAND, word);
		else if (word[1] != '-')
			error = parse_letters(parser, word + 1, &words);
		else if (word[2])
			error = parse_long(parser, word + 2, &words);
		else
			only_operands = true;
	}
	*ret_next = words.next;
	return error;
}

struct error *options_choose(const char *word, const char *const *choices, uint32_t *ret)
{
	AUTO_BUFFER struct buffer known = { 0 };
	for (*ret = 0; choices[*ret]; ++*ret) {
		if (strcmp(word, choices[*ret]) == 0)
			return NULL;
		buffer_printf(&known, "%s%s",
			      !*ret		  ? ""
			      : choices[*ret + 1] ? ", "
						  : " or ",
			      choices[*ret]);
	}
	*ret = 0;
	return error_format("'%s' is not one of %s", word, buffer_text(&known));
}

struct error *options_parse_percent(const char *text, double *ret)
{
	char *end;
	*ret = strtod(text, &end);
	if (end == text || (*end && strcmp(end, "%") != 0) || !(*ret >= 0 && *ret <= 100))
		return error_format("'%s' is not a percentage from 0 to 100", text);
	return NULL;
}

enum {
	HELP_COLUMN = 28,
	HELP_WIDTH = 80
};

static void print_wrapped(FILE *out, const char *text)
{
	while (*text) {
		size_t len = strlen(text);
		if (len > HELP_WIDTH - HELP_COLUMN) {
			const char *space = memrchr(text, ' ', HELP_WIDTH - HELP_COLUMN + 1);
			len = space ? (size_t)(space - text) : strcspn(text, " ");
		}
		fprintf(out, "%.*s\n", (int)len, text);
		text += len + strspn(text + len, " ");
		if (*text)
			fprintf(out, "%*s", HELP_COLUMN, "");
	}
}

void options_print_help(FILE *out, const struct option_spec *specs, size_t count)
{
	for (const struct option_spec *spec = specs; spec < specs + count; spec++) {
		if (!spec->help)
			continue;
		if (!spec->letter && !spec->name) {
			fprintf(out, "\n%s\n", spec->help);
			continue;
		}
		int width =
			spec->letter ? fprintf(out, "  -%c", spec->letter) : fprintf(out, "    ");
		if (spec->name)
			width += fprintf(out, "%c --%s", spec->letter ? ',' : ' ', spec->name);
		if (spec->argument)
			width += fprintf(out, " %s", spec->argument);
		if (width + 2 > HELP_COLUMN)
			width = fprintf(out, "\n") - 1;
		fprintf(out, "%*s", HELP_COLUMN - width, "");
		print_wrapped(out, spec->help);
	}
}
