libpmud_a_SOURCES += \
	%D%/binding.c %D%/binding.h \
	%D%/source.c
