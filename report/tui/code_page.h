/* The picture of one annotation: columns of costs, arrows, code, and a strip that maps its heat. */
#pragma once

#include "report/tui/arrows.h"
#include "report/tui/list.h"

struct code_page {
	struct annotation *annotation; /* owned */
	struct arrows arrows;
	u32_vec hot; /* the lines that have samples or branches, hottest first */
	struct list list;
	int offset_width;
	int address_width;
	int bytes_width;
	int label_width;
	u32_vec cell_widths; /* by the annotation's column */
};

struct code_looks {
	bool counts;
	bool bytes;
	bool addresses;
	bool no_arrows;
	const char *highlight;
	uint64_t whole; /* the profile's 100% */
};

/* Takes over the annotation. */
void code_page_init(struct code_page *page, struct annotation *annotation);
void code_page_deinit(struct code_page *page);
/* The rows above the first line. */
int code_page_heading_rows(const struct code_page *page);
/* Leaves the canvas's last row alone. */
void code_page_draw(struct code_page *page, struct canvas *canvas, const struct code_looks *looks);
bool code_page_line_matches(const struct annotation_line *line, const char *text);
