// What every operator header of the npufuzz simulator needs.
#pragma once
#include "aclnn/acl_meta.h"

extern "C" {
aclnnStatus aclnnInit(const char* configPath);
aclnnStatus aclnnFinalize();
}
