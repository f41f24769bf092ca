libpmud_a_SOURCES += \
	%D%/body.c %D%/body.h \
	%D%/clients.c %D%/clients.h \
	%D%/guard.c %D%/guard.h \
	%D%/gzip.c %D%/gzip.h \
	%D%/link.c %D%/link.h \
	%D%/mhd.c %D%/mhd.h \
	%D%/negotiate.c %D%/negotiate.h \
	%D%/passwords.c %D%/passwords.h \
	%D%/renderer.c %D%/renderer.h \
	%D%/reply.c %D%/reply.h \
	%D%/routes.c %D%/routes.h \
	%D%/server.c %D%/server.h
