libpmud_a_SOURCES += \
	%D%/address.c %D%/address.h \
	%D%/lines.c %D%/lines.h \
	%D%/load.c %D%/load.h \
	%D%/options.c %D%/options.h \
	%D%/parse.c %D%/parse.h \
	%D%/secrets.c %D%/secrets.h \
	%D%/settings.c %D%/settings.h \
	%D%/spelling.c %D%/spelling.h \
	%D%/tls.c %D%/tls.h \
	%D%/values.c %D%/values.h \
	%D%/watch.c %D%/watch.h
