/* SPDX-License-Identifier: MIT */
#include "web/page/page.h"

/* The build turns each file of the page into a list of character constants. */

static const char html[] = {
#include "daemon/web/page/index.html.inc"
    0};

static const char script[] = {
#include "daemon/web/page/page.js.inc"
    0};

static const char style[] = {
#include "daemon/web/page/page.css.inc"
    0};

const PageFile page_html = {"text/html; charset=utf-8", html};
const PageFile page_script = {"text/javascript; charset=utf-8", script};
const PageFile page_style = {"text/css; charset=utf-8", style};
