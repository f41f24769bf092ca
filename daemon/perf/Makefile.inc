libpmud_a_SOURCES += \
	%D%/binding.c %D%/binding.h \
	%D%/lookout.c %D%/lookout.h \
	%D%/roster.c %D%/roster.h \
	%D%/source.c
