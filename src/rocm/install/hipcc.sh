#!/bin/sh
# Compiles and links HIP programs against waveprobe's private ROCm. It takes clang's options.
#
# As with AMD's hipcc, C++ sources are HIP too. The GPU is gfx90a unless --offload-arch names others.
set -eu

llvm=$(dirname "$(dirname "$(readlink -f "$0")")")
rocm=$(dirname "$llvm")
link=yes
arch=--offload-arch=gfx90a
language=auto
previous=

for argument do
    shift
    case $previous in
    -x) language=$argument ;;
    -o | -include | -MF | -MT | -MQ) previous=; set -- "$@" "$argument"; continue ;;
    esac
    previous=$argument
    case $argument in
    -c | -S | -E | -M | -MM | -fsyntax-only | --version | --help) link= ;;
    --offload-device-only | --cuda-device-only) link= ;;
    --genco) link= argument=--offload-device-only ;;
    --offload-arch=*) arch= ;;
    -x?*) language=${argument#-x} ;;
    -*) ;;
    *.cpp | *.cc | *.cxx | *.cu)
        if [ "$language" = auto ]; then
            set -- "$@" -x hip "$argument" -x none
            continue
        fi
        ;;
    esac
    set -- "$@" "$argument"
done

if [ -n "$link" ]; then
    # ROCm's libraries may need a newer C library than clang's own sysroot; the machine has it.
    set -- "$@" -fuse-ld=lld --hip-link -L"$rocm/lib" -lamdhip64 -pthread \
        -Xlinker --allow-shlib-undefined -Xlinker -rpath -Xlinker "$rocm/lib"
fi

exec "$llvm/bin/clang++" -Wno-unused-command-line-argument $arch \
    --rocm-path="$rocm" --hip-path="$rocm" -D__HIP_PLATFORM_AMD__= \
    STACK_OPTIONS \
    "$@"
