libpmud_a_SOURCES += \
	%D%/channel.c %D%/channel.h \
	%D%/snapshot.c %D%/snapshot.h
