#!/bin/bash
echo "custom action $1"
