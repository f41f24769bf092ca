libpmud_a_SOURCES += \
	%D%/amd.c \
	%D%/arm.c \
	%D%/builtin.c %D%/builtin.h \
	%D%/constants.c %D%/constants.h \
	%D%/cores.c %D%/cores.h \
	%D%/cpu.c \
	%D%/ibm.c \
	%D%/imported.c %D%/imported.h \
	%D%/intel.c \
	%D%/models.c %D%/models.h \
	%D%/topdown.c %D%/topdown.h \
	%D%/vendor_names.c %D%/vendor_names.h \
	%D%/view.c %D%/view.h
