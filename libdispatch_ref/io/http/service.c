#include "io/http/service.h"

#include "io/http/web.h"

const struct ncref_service *ncref_service_for(const char *location)
{
    (void)location;
    return &ncref_web_service;
}
