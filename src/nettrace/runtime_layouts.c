/* The facts are from ClrEtwAll.man in dotnet/runtime; pointers are 8 bytes. */
#include "nettrace/runtime_layouts.h"

#include <string.h>

#include "base/alloc.h"

static const struct runtime_layout layouts[] = {
    {1, "GCStart", 0x1, "iCount iDepth iReason iType "},
    {2, "GCEnd", 0x1, "iCount iDepth "},
    {3, "GCRestartEEEnd", 0x1, ""},
    {4, "GCHeapStats", 0x1,
     "lGenerationSize0 lTotalPromotedSize0 lGenerationSize1 lTotalPromotedSize1 lGenerationSize2 "
     "lTotalPromotedSize2 lGenerationSize3 lTotalPromotedSize3 lFinalizationPromotedSize "
     "lFinalizationPromotedCount iPinnedObjectCount iSinkBlockCount iGCHandleCount "},
    {7, "GCRestartEEBegin", 0x1, ""},
    {8, "GCSuspendEEEnd", 0x1, ""},
    {9, "GCSuspendEEBegin", 0x1, "iReason iCount "},
    {10, "GCAllocationTick", 0x1,
     "i iAllocationKind h lAllocationAmount64 l sTypeName iHeapIndex l lObjectSize "},
    {13, "GCFinalizersEnd", 0x1, "iCount "},
    {14, "GCFinalizersBegin", 0x1, ""},
    {35, "GCTriggered", 0x1, "iReason "},
    {50, "ThreadPoolWorkerThreadStart", 0x10000,
     "iActiveWorkerThreadCount iRetiredWorkerThreadCount "},
    {51, "ThreadPoolWorkerThreadStop", 0x10000,
     "iActiveWorkerThreadCount iRetiredWorkerThreadCount "},
    {55, "ThreadPoolWorkerThreadAdjustmentAdjustment", 0x10000,
     "dAverageThroughput iNewWorkerThreadCount iReason "},
    {57, "ThreadPoolWorkerThreadWait", 0x10000,
     "iActiveWorkerThreadCount iRetiredWorkerThreadCount "},
    {80, "ExceptionThrown", 0x8000,
     "sExceptionType sExceptionMessage l iExceptionHRESULT hExceptionFlags "},
    {81, "ContentionStart", 0x4000,
     "bContentionFlags h lLockID lAssociatedObjectID lLockOwnerThreadID "},
    {91, "ContentionStop", 0x4000, "bContentionFlags h dDurationNs "},
    {145, "MethodJittingStarted", 0x10,
     "l l iMethodToken iMethodILSize sMethodNamespace sMethodName sMethodSignature "},
    {154, "AssemblyLoad", 0x8, "l l l iAssemblyFlags sFullyQualifiedAssemblyName "},
    {250, "ExceptionCatchStart", 0x8000, "l l sMethodName "},
    {251, "ExceptionCatchStop", 0x8000, ""},
    {256, "ExceptionThrownStop", 0x8000, ""},
};

const struct runtime_layout *runtime_layout_by_id(uint32_t id)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i].id == id)
            return &layouts[i];
    return NULL;
}

const struct runtime_layout *runtime_layout_by_name(const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (strncasecmp(layouts[i].name, name, length) == 0 &&
            (!layouts[i].name[length] || strcmp(layouts[i].name + length, "Start") == 0))
            return &layouts[i];
    return NULL;
}
