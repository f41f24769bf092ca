/* SPDX-License-Identifier: MIT */
#include "web/http/negotiate.h"

#include "unit.h"

#define OPEN "application/openmetrics-text"
#define DELIMITED PROTOBUF_TYPE ";proto=" PROTOBUF_MESSAGE ";encoding=delimited"

TEST(the_best_format_that_we_have_is_chosen) {
    const char *open[] = {
        OPEN,
        "*/*, " OPEN,
        OPEN ";version=\"1.0.0\" ; q=0.9, text/plain;q=0.5",
        OPEN ";version=1.0.0;escaping=allow-utf-8;q=0.5," OPEN
             ";version=0.0.1;q=0.4,text/plain;version=1.0.0;q=0.3,text/plain;version=0.0.4;q=0.2,*/"
             "*;q=0.1",
    };
    const char *plain[] = {
        NULL,
        "",
        "*/*",
        "text/html",
        OPEN ";q=0",
        OPEN ";version=2.0.0",
        OPEN ";q=0.3,text/plain",
        OPEN ";q=0.3,*/*",
        "a;b=\"," OPEN ",\"",
        ";;,=;q=,\"",
    };

    FOREACH(accept, open, ELEMENTSOF(open))
        assert_int_equal(negotiate_format(*accept), FORMAT_OPENMETRICS);
    FOREACH(accept, plain, ELEMENTSOF(plain))
        assert_int_equal(negotiate_format(*accept), FORMAT_TEXT);
}

TEST(protobuf_is_only_for_those_who_prefer_our_message_and_framing) {
    const char *protobuf[] = {
        DELIMITED,
        "*/*," DELIMITED,
        DELIMITED "," OPEN ";version=1.0.0;q=0.8,text/plain;version=0.0.4;q=0.5,*/*;q=0.1",
        "text/plain;q=0.3, " PROTOBUF_TYPE "; encoding=delimited; q=0.7; proto=\"" PROTOBUF_MESSAGE
        "\"",
    };
    const char *plain[] = {
        PROTOBUF_TYPE,
        "application/*",
        PROTOBUF_TYPE ";proto=" PROTOBUF_MESSAGE,
        PROTOBUF_TYPE ";proto=" PROTOBUF_MESSAGE ";encoding=text",
        PROTOBUF_TYPE ";proto=other.Message;encoding=delimited",
        DELIMITED ";q=0",
        DELIMITED ";q=0.5,*/*",
        "text/plain," DELIMITED,
    };

    FOREACH(accept, protobuf, ELEMENTSOF(protobuf))
        assert_int_equal(negotiate_format(*accept), FORMAT_PROTOBUF);
    FOREACH(accept, plain, ELEMENTSOF(plain))
        assert_int_equal(negotiate_format(*accept), FORMAT_TEXT);
    assert_int_equal(negotiate_format(DELIMITED ";q=0.5," OPEN), FORMAT_OPENMETRICS);
}

TEST(gzip_is_used_only_when_accepted) {
    assert_true(negotiate_gzip("br, GZIP;q=0.1"));
    assert_true(negotiate_gzip("*"));
    assert_false(negotiate_gzip("*, gzip;q=0"));
    assert_false(negotiate_gzip("identity, notgzip"));
    assert_false(negotiate_gzip(NULL));
}
