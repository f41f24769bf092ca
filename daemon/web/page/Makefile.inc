PAGE_FILES = %D%/index.html %D%/page.css %D%/page.js
BUILT_SOURCES = %D%/index.html.inc %D%/page.css.inc %D%/page.js.inc
EXTRA_DIST += $(PAGE_FILES)
CLEANFILES += $(BUILT_SOURCES)

$(BUILT_SOURCES): $(PAGE_FILES)
	$(AM_V_GEN)$(MKDIR_P) %D% && \
		od -An -v -tx1 $(srcdir)/$(@:.inc=) | sed "s/ \(..\)/'\\\\x\1',/g" >$@
