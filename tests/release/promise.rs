//! Promises that the compiler checks.

use std::panic::{RefUnwindSafe, UnwindSafe};

/// Every stable auto trait.
pub trait Auto: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {}

impl<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe> Auto for T {}

/// The type borrows nothing, and has these traits.
macro_rules! implements {
    ($type:ty: $($bound:path),+) => {
        const _: () = {
            const fn has<T: 'static $(+ $bound)+>() {}
            has::<$type>()
        };
    };
}

/// Whoever could call a method of this signature still can. `[T: Bound]` stands for `<T: Bound>`.
macro_rules! methods {
    ($type:ty: $($($keyword:ident)+ $([$($generics:tt)*])? ($($name:ident: $input:ty),*) $(-> $output:ty)?;)*) => {
        $(methods! { @one $type, $($keyword)+ [$($($generics)*)?] ($($name: $input),*) $($output)? })*
    };
    (@one $type:ty, const fn $method:ident [] ($($name:ident: $input:ty),*) $output:ty) => {
        const _: () = {
            #[allow(dead_code)]
            const fn call($($name: $input),*) -> $output {
                <$type>::$method($($name),*)
            }
        };
    };
    (@one $type:ty, fn $method:ident [$($life:lifetime)? $($generic:ident: $($bound:tt)*)?] ($($name:ident: $input:ty),*) $($output:ty)?) => {
        const _: () = {
            #[allow(dead_code)]
            fn call<$($life)? $($generic: $($bound)*)?>($($name: $input),*) $(-> $output)? {
                <$type>::$method $(::<$generic>)? ($($name),*)
            }
        };
    };
}
