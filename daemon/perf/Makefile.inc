libpmud_a_SOURCES += \
	%D%/binding.c %D%/binding.h \
	%D%/ledger.c %D%/ledger.h \
	%D%/source.c
