//! Matches the build to the processor.

/// Says so if the build leaves the vector instructions of x86-64-v3 unused.
pub fn warn_if_baseline() {
    if cfg!(all(target_arch = "x86_64", not(target_feature = "avx2"))) {
        tracing::warn!("this build does not use AVX2 and is slower; build with RUSTFLAGS='-C target-cpu=x86-64-v3'");
    }
}

/// In a build for x86-64-v3 any compiled function may hold an instruction that an older processor lacks, so the check
/// is assembly, and the loader runs it before every other constructor.
#[cfg(all(target_os = "linux", target_arch = "x86_64", target_feature = "avx2"))]
mod refusal {
    const MESSAGE: &str = "tarn: this build needs an x86-64-v3 processor (AVX2, BMI2, FMA); \
                           for an older one, build with RUSTFLAGS='-C target-cpu=x86-64'\n";
    static TEXT: [u8; MESSAGE.len()] = *MESSAGE.as_bytes().first_chunk().unwrap();

    /// FMA, MOVBE, OSXSAVE, AVX and F16C.
    const LEAF_1_ECX: u32 = 1 << 12 | 1 << 22 | 1 << 27 | 1 << 28 | 1 << 29;
    /// BMI1, AVX2 and BMI2.
    const LEAF_7_EBX: u32 = 1 << 3 | 1 << 5 | 1 << 8;
    /// LZCNT.
    const EXTENDED_LEAF_1_ECX: u32 = 1 << 5;
    /// The operating system saves the SSE and AVX registers.
    const XCR0: u32 = 0b110;

    // SAFETY: `.init_array` holds pointers to C functions, which may ignore their arguments.
    #[unsafe(link_section = ".init_array.00001")]
    #[used]
    static CONSTRUCTOR: extern "C" fn() = exit_on_older_processor;

    // SAFETY: the body keeps the C calling convention, since it restores rbx, the one callee-saved register that it
    // changes. It runs xgetbv and reads leaf 7 only after leaf 1 has shown a processor that has them.
    #[unsafe(naked)]
    extern "C" fn exit_on_older_processor() {
        std::arch::naked_asm!(
            "push rbx",
            "mov eax, 1; cpuid; not ecx; test ecx, {leaf_1}; jnz 2f",
            "xor ecx, ecx; xgetbv; not eax; test eax, {xcr0}; jnz 2f",
            "mov eax, 7; xor ecx, ecx; cpuid; not ebx; test ebx, {leaf_7}; jnz 2f",
            "mov eax, 0x80000001; cpuid; test ecx, {extended}; jz 2f",
            "pop rbx; ret",
            "2: mov eax, {write}; mov edi, 2; lea rsi, [rip + {text}]; mov edx, {len}; syscall",
            "mov eax, {exit}; mov edi, 1; syscall",
            leaf_1 = const LEAF_1_ECX,
            xcr0 = const XCR0,
            leaf_7 = const LEAF_7_EBX,
            extended = const EXTENDED_LEAF_1_ECX,
            write = const libc::SYS_write,
            exit = const libc::SYS_exit_group,
            text = sym TEXT,
            len = const MESSAGE.len(),
        )
    }
}
