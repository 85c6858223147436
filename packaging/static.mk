# One krec that needs nothing from the machine it is copied to: build/static/ARCH/krec.

.PHONY: static static-amd64 static-arm64

STATIC_PROGRAMS := krec
TRIPLET_amd64 := x86_64-linux-gnu
TRIPLET_arm64 := aarch64-linux-gnu

static: static-amd64 static-arm64 ## build/static/{amd64,arm64}/krec, without dependencies

static-amd64 static-arm64: static-%: | $(AFTER_SETUP)
	@sysroot=$$(packaging/sysroot $* $(TRIPLET_$*)) && $(MAKE) BUILD=$(BUILD)/static/$* \
		CC=$(TRIPLET_$*)-gcc AR=$(TRIPLET_$*)-ar CPPFLAGS="-isystem $$sysroot/usr/include -DZYDIS_STATIC_BUILD" \
		CFLAGS='-O2 -ffunction-sections -fdata-sections' \
		LDFLAGS="-static -s -Wl,--gc-sections -L$$sysroot/archives" \
		KREC_LIBS='-lbpf -lelf -lzstd -llzma -lz -lseccomp -lZydis -pthread' $(addprefix $(BUILD)/static/$*/,$(STATIC_PROGRAMS))
