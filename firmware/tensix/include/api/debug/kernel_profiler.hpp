// The profiler's zones do nothing, as on silicon without its profiler. A report times every line.
#pragma once

#define DeviceZoneScopedN(name) (void(sizeof(name)))
#define DeviceZoneScopedMainN(name) DeviceZoneScopedN(name)
#define DeviceZoneScopedMainChildN(name) DeviceZoneScopedN(name)
#define DeviceZoneScopedSumN1(name) DeviceZoneScopedN(name)
#define DeviceZoneScopedSumN2(name) DeviceZoneScopedN(name)
#define DeviceTimestampedData(name, data) (void(sizeof(data)))
#define DeviceRecordEvent(event) (void(sizeof(event)))
