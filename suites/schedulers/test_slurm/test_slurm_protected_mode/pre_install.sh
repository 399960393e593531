#!/bin/bash
echo "failing on purpose" >&2
exit 1
