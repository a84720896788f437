//! Bindings for the ioctls of Linux's KFD driver.
