libpmud_a_SOURCES += \
	%D%/cgroup.c \
	%D%/ppc_imc.c \
	%D%/registry.c %D%/registry.h \
	%D%/soft.c
