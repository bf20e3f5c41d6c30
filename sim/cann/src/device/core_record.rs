//! The runtime's text for a failed kernel: a record for each core that stopped, and then the kernel.

use super::fault::KernelName;
use super::soc;
use super::status::stamp;

/// What a core's record says if it timed out, trapped, or was stopped for another core's fault.
pub const NO_ERROR_BIT: &str = "timeout or trap error.";
const BYSTANDER: CoreError = CoreError { bits: 0, code: 0, cause: NO_ERROR_BIT };

#[derive(Clone, Copy)]
pub struct CoreError {
    /// On the 910B.
    pub bits: u128,
    /// On the 950, if the fault can happen there.
    pub code: u32,
    pub cause: &'static str,
}

/// The core at fault stands between two that only stopped. What varies on hardware comes from `noise`.
pub fn describe(error: CoreError, kernel: KernelName, device: usize, noise: u64) -> String {
    let KernelName { operator, tiling_key } = kernel;
    let hash = operator.bytes().fold(u128::from(soc().is_950), |hash, byte| {
        (hash ^ u128::from(byte)).wrapping_mul(0x2d35_8dcc_aa6c_78a5_8bb8_4b93_962e_acc9)
    });
    let (core, serial) = (noise % (soc().vector_cores as u64 - 2), noise >> 8 & 0xff);
    let [before, own, after] = [(BYSTANDER, 0), (error, 1), (BYSTANDER, 2)].map(|(error, place)| {
        format!(
            "An error occurs on the device(chipId:{device}, dieId:0), the serial number is {serial}, {}",
            record(error, core + place, noise)
        )
    });
    format!(
        "EZ9999: Internal error!\n\
         EZ9999{} (EZ9999):  {before}\n\
         TraceBack (most recent call last):\n       {own}\n       {after}\n       \
         [DFX_INFO]AI Core kernel execution failed, device_id={device}, stream_id=2, \
         report_stream_id=2, task_id={serial}, flip_num=0, \
         fault kernel_name={operator}_{hash:032x}_high_performance_{tiling_key}, \
         fault kernel info ext=none, program id=0, hash={}.\n",
        stamp(),
        hash as u64
    )
}

fn record(CoreError { bits, code, cause }: CoreError, core: u64, noise: u64) -> String {
    let start = 0x1240_0000_0000 + (noise & 0xfff_0000);
    let current = start + 0x400 + u64::from(code) * 8;
    let (mte, vec) = (noise >> 32 & 0xfff_ffff, noise >> 20 & 0xffff);
    let (code, registers, extension) = if soc().is_950 {
        let registers = format!(
            "sc error info: 0xffffffffffff, su error info: 0x1,0x2, mte error info: {mte:#x}, \
             vec error info: {vec:#x}, cube error info: 0, l1 error info: 0"
        );
        (code.to_string(), registers, format!("({code}) errorStr: {cause} subErrType: 0x4."))
    } else {
        let word = |bits: u64| if bits == 0 { "0".to_owned() } else { format!("{bits:#x}") };
        let (code, second) = (word(bits as u64), word((bits >> 64) as u64));
        let registers = format!(
            "vec error info: {vec:#x}, mte error info: {mte:#x}, ifu error info: 0x2000, \
             ccu error info: 0x40, cube error info: 0, biu error info: 0"
        );
        let extension = format!(
            "({code}, {second}, 0) errorStr: {cause} fixp_error0 info: {vec:#x}, \
             fixp_error1 info: 0, fsmId:0, tslot:1, thread:0, ctxid:0, blk:{core}, sublk:0, \
             subErrType:4."
        );
        (code, registers, extension)
    };
    format!(
        "the error is aivec error, core id is {core}, error code = {code}, \
         dump info: pc start: {start:#x}, current: {current:#x}, {registers}, \
         aic error mask: 0x6500020bd00028c, para base: 0x12c100000400, aic cond: 0.\n\
         The extend info: errcode:{extension}"
    )
}
