# The demo, installation, Debian packages and the source tarball.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
ZSHDIR ?= $(DATADIR)/zsh/site-functions
OUT ?= $(BUILD)
VERSION := $(shell sed -n 's/.*PROGRAM_VERSION "\(.*\)"/\1/p' libcommon/base/version.h)

.PHONY: demo install install-krec install-krep uninstall deb dist

demo: all ## record a real workload and print its report
	@packaging/demo $(BUILD)

# What each program installs besides itself, as SOURCE:FOLDER.
program_files = packaging/man/$(1).1:$(DATADIR)/man/man1 packaging/completion/zsh/_$(1):$(ZSHDIR) \
	packaging/completion/bash/$(1):$(DATADIR)/bash-completion/completions
FILES_krec = $(call program_files,krec) packaging/man/krec.5:$(DATADIR)/man/man5
FILES_krep = $(call program_files,krep) packaging/magic:$(DATADIR)/krep \
	$(addsuffix :$(DATADIR)/doc/krep,$(wildcard docs/*.md))
source_of = $(firstword $(subst :, ,$(1)))
target_of = "$(DESTDIR)$(lastword $(subst :, ,$(1)))/$(notdir $(call source_of,$(1)))"

install: install-krec install-krep ## install under PREFIX (/usr/local); or install-krec alone

install-krec install-krep: install-%: $(BUILD)/%
	install -D -m 755 $< "$(DESTDIR)$(BINDIR)/$*"
	@$(foreach file,$(FILES_$*),install -D -m 644 $(call source_of,$(file)) $(call target_of,$(file)) &&) :

uninstall: ## remove what install put there
	rm -f "$(DESTDIR)$(BINDIR)/krec" "$(DESTDIR)$(BINDIR)/krep"
	@rm -f $(foreach file,$(FILES_krec) $(FILES_krep),$(call target_of,$(file)))
	@rmdir "$(DESTDIR)$(DATADIR)/krep" "$(DESTDIR)$(DATADIR)/doc/krep" 2>/dev/null || :

deb: all ## a Debian package of each program, in OUT (build)
	@MAKE='$(MAKE)' packaging/deb krec $(VERSION) $(BUILD) $(OUT)
	@MAKE='$(MAKE)' packaging/deb krep $(VERSION) $(BUILD) $(OUT)

dist: | $(AFTER_SETUP) ## a source tarball of the files that git tracks, in OUT (build)
	@git ls-files --error-unmatch Makefile >/dev/null 2>&1 || \
		{ echo 'make dist packs what git tracks; run it in a clone' >&2; exit 1; }
	@mkdir -p $(OUT)
	@git ls-files -z | tar -caf $(OUT)/krec-$(VERSION).tar.gz --owner=0 --group=0 --numeric-owner \
		--mtime=@$$(git log -1 --format=%ct) --transform='s,^,krec-$(VERSION)/,S' --null -T -
	@echo '  DIST    $(OUT)/krec-$(VERSION).tar.gz'
