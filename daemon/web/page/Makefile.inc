PAGE_FILES = %D%/index.html %D%/page.css %D%/page.js
PAGE_INCLUDES = %D%/index.html.inc %D%/page.css.inc %D%/page.js.inc
BUILT_SOURCES += $(PAGE_INCLUDES)
EXTRA_DIST += $(PAGE_FILES)

$(PAGE_INCLUDES): $(PAGE_FILES)
	$(AM_V_GEN)$(MKDIR_P) %D% && od -An -v -tx1 $(srcdir)/$(@:.inc=) | $(AS_ELEMENTS) >$@
