libpmud_a_SOURCES += \
	%D%/amdgpu.c \
	%D%/files.c %D%/files.h \
	%D%/pool.c %D%/pool.h \
	%D%/table.c %D%/table.h
