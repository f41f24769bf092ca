libpmud_a_SOURCES += \
	%D%/cpu.c \
	%D%/ppc_imc.c \
	%D%/registry.c %D%/registry.h \
	%D%/soft.c
