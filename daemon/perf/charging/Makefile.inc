libpmud_a_SOURCES += \
	%D%/attribution.c %D%/attribution.h \
	%D%/cgroup_feed.c %D%/cgroup_feed.h \
	%D%/charger.c %D%/charger.h \
	%D%/column.c %D%/column.h \
	%D%/drain.c %D%/drain.h \
	%D%/owners.c %D%/owners.h
