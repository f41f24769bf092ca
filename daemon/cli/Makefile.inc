libpmud_a_SOURCES += \
	%D%/arguments.c %D%/arguments.h \
	%D%/call.c %D%/call.h \
	%D%/check.c \
	%D%/commands.c %D%/commands.h \
	%D%/doctor.c \
	%D%/list.c \
	%D%/once.c \
	%D%/pause.c \
	%D%/reload.c \
	%D%/report.c %D%/report.h \
	%D%/run.c \
	%D%/screen.c %D%/screen.h \
	%D%/status.c \
	%D%/trial.c %D%/trial.h
