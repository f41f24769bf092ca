libpmud_a_SOURCES += \
	%D%/accumulator.c %D%/accumulator.h \
	%D%/analysis.c %D%/analysis.h \
	%D%/calculation.c %D%/calculation.h \
	%D%/derived.c %D%/derived.h \
	%D%/expression.c %D%/expression.h \
	%D%/expression_syntax.c %D%/expression_syntax.h \
	%D%/formula.c %D%/formula.h \
	%D%/histogram.c %D%/histogram.h \
	%D%/labels.c %D%/labels.h \
	%D%/naming.c %D%/naming.h \
	%D%/peaks.c %D%/peaks.h \
	%D%/publish.c %D%/publish.h \
	%D%/samples.c %D%/samples.h \
	%D%/series.c %D%/series.h \
	%D%/shape.c %D%/shape.h \
	%D%/store.c %D%/store.h
