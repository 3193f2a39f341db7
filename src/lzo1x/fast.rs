//! The decoder on the read path.

use super::DecodeError;
use super::parse::Parser;

pub fn decode(input: &[u8], output: &mut [u8]) -> Result<(), DecodeError> {
    let mut parser = Parser::new(input);
    let mut literals = parser.opening_literals()?;
    let mut at = 0;
    loop {
        output[at..]
            .get_mut(..literals.len())
            .ok_or(DecodeError::TooManyBytes)?
            .copy_from_slice(&input[literals.clone()]);
        at += literals.len();
        let Some(found) = parser.next_match()? else {
            break;
        };
        if found.distance > at {
            return Err(DecodeError::MatchBeforeStart);
        }
        if found.len > output.len() - at {
            return Err(DecodeError::TooManyBytes);
        }
        for to in at..at + found.len {
            output[to] = output[to - found.distance];
        }
        at += found.len;
        literals = parser.literals(found.trailing)?;
    }
    if at < output.len() {
        return Err(DecodeError::TooFewBytes);
    }
    Ok(())
}
