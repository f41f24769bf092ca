/* SPDX-License-Identifier: MIT */
#include "web/http/mhd.h"

DEFINE_LIBRARY(mhd, MHD_LIBRARY, MHD_FUNCTIONS);
