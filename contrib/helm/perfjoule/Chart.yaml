apiVersion: v2
name: perfjoule
description: CPU counters and joules for each container, and a ledger to bill from
type: application
version: 2.0.0
appVersion: 2.0.0
